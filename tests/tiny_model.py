"""A small ONNX speaker model with the interface of sherpa-onnx's exports."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from sidlab.sounds import demo_utterance

N_BANDS, N_DIMS = 80, 24
METADATA = {
    "framework": "3d-speaker",
    "language": "synthetic",
    "sample_rate": "16000",
    "normalize_samples": "1",
    "feature_normalize_type": "",
}


def build_model(centre, projection, metadata=METADATA, n_frames="n_frames"):
    """Serialise a model that centres and projects the mean of each log mel band."""
    n_dims = projection.shape[1]
    graph = helper.make_graph(
        [
            helper.make_node("ReduceMean", ["x"], ["means"], axes=[1], keepdims=0),
            helper.make_node("Sub", ["means", "centre"], ["centred"]),
            helper.make_node("MatMul", ["centred", "projection"], ["embedding"]),
        ],
        "tiny",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, ["n_clips", n_frames, N_BANDS])],
        [helper.make_tensor_value_info("embedding", TensorProto.FLOAT, ["n_clips", n_dims])],
        [
            numpy_helper.from_array(np.float32(centre), "centre"),
            numpy_helper.from_array(np.float32(projection), "projection"),
        ],
    )
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)])
    helper.set_model_props(model, metadata and {"output_dim": str(n_dims)} | metadata)
    return model.SerializeToString()


def write_trained_model(path):
    """Write a model whose projection is a linear discriminant analysis of voices that no test enrols."""
    from scipy.linalg import eigh

    from sidlab.embeddings.sherpa_runtime import compute_embedding, create_extractor
    from sidlab.speech.silence_removal import PauseGate

    path.write_bytes(build_model(np.zeros(N_BANDS), np.eye(N_BANDS)))
    extractor = create_extractor(path)

    def compute_band_means(speaker_index, utterance_index):
        speech = PauseGate()(demo_utterance(99, speaker_index, 0, utterance_index, 1.5)).audio
        return compute_embedding(extractor, speech.resample(16_000).normalise().samples)

    means = np.array([[compute_band_means(speaker, index) for index in range(4)] for speaker in range(32)])
    speaker_means = means.mean(axis=1)
    within = np.cov((means - speaker_means[:, None]).reshape(-1, N_BANDS).T)
    _, axes = eigh(np.cov(speaker_means.T), within + 0.05 * within.diagonal().mean() * np.eye(N_BANDS))
    projection = axes[:, -N_DIMS:]
    path.write_bytes(
        build_model(
            speaker_means.mean(axis=0), projection / np.sqrt((speaker_means @ projection).std(axis=0))
        )
    )
    return path
