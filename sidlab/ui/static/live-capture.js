// AudioWorklet processor that buffers microphone samples and posts them in blocks of about 20 ms.
const RENDER_QUANTUM_SIZE = 128;
const BLOCK_SIZE = RENDER_QUANTUM_SIZE * Math.ceil((0.02 * sampleRate) / RENDER_QUANTUM_SIZE);

registerProcessor(
  "capture",
  class extends AudioWorkletProcessor {
    block = new Float32Array(BLOCK_SIZE);
    writeOffset = 0;

    process([[samples = new Float32Array(RENDER_QUANTUM_SIZE)]]) {
      this.block.set(samples, this.writeOffset);
      this.writeOffset = (this.writeOffset + samples.length) % BLOCK_SIZE;
      if (!this.writeOffset) this.port.postMessage(this.block);
      return true;
    }
  },
);
