"""`Limits` passed to each entry point that decodes or unpacks files."""

import pickle
import zipfile
from io import BytesIO

import pytest

from sidlab import Corpus, read
from sidlab.corpora import survey
from sidlab.corpora.archives import unpack_upload
from sidlab.errors import AudioError, CorpusError
from sidlab.io.decoding import read_uploads
from sidlab.limits import Limits
from sidlab.sounds.demo import demo_utterance

DURATION_LIMITS = [Limits(max_duration_s=0.5), Limits(max_samples=4000)]


def create_zip(files):
    with zipfile.ZipFile(buffer := BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


@pytest.fixture(scope="module")
def files():
    return {f"speaker-{index}/1.wav": demo_utterance(0, index, 0, 0, 1).to_wav() for index in range(2)}


@pytest.mark.parametrize("limits", DURATION_LIMITS)
def test_read_and_read_uploads_enforce_duration_limits(files, limits):
    with pytest.raises(AudioError, match="longer than the limit"):
        read(files["speaker-0/1.wav"], limits=limits)
    for result in read_uploads(files, limits=limits).values():
        assert "longer than the limit" in str(result)
    assert read(files["speaker-0/1.wav"]).duration_s == 1


def test_read_enforces_upload_limit_on_file_object(files):
    with pytest.raises(AudioError, match="is a stream of over"):
        read(BytesIO(files["speaker-0/1.wav"]), limits=Limits(max_upload_bytes=100))


@pytest.mark.parametrize("field", ["max_upload_bytes", "max_unpacked_bytes", "max_archive_entries"])
def test_from_uploads_enforces_archive_limits_before_writing(files, tmp_path, field):
    with pytest.raises(CorpusError, match="limit"):
        Corpus.from_uploads({"corpus.zip": create_zip(files)}, tmp_path, limits=Limits(**{field: 1}))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("field", ["max_unpacked_bytes", "max_archive_entries"])
def test_from_folder_enforces_archive_limits(files, tmp_path, field):
    (path := tmp_path / "corpus.zip").write_bytes(create_zip(files))
    with pytest.raises(CorpusError, match="limit"):
        Corpus.from_folder(path, limits=Limits(**{field: 1}))


@pytest.mark.parametrize("limits", DURATION_LIMITS)
def test_utterances_retain_limits_of_every_constructor(files, tmp_path, limits):
    upload = unpack_upload(files, tmp_path)
    (zip_path := tmp_path / "corpus.zip").write_bytes(create_zip(files))
    manifest_path = upload.directory / "list.csv"
    manifest_path.write_text("file,speaker\nspeaker-0/1.wav,speaker-0\n")
    for corpus in [
        Corpus.from_uploads(files, tmp_path, limits=limits),
        Corpus.from_unpacked(upload, limits=limits),
        *(Corpus.from_folder(path, limits=limits) for path in [upload.directory, zip_path, manifest_path]),
    ]:
        subset = corpus.filter("speaker-0").select_channel(1)
        with pytest.raises(AudioError, match="longer than the limit"):
            pickle.loads(pickle.dumps(subset.utterances[0])).load()
        assert not survey(corpus).measurements


def test_limits_do_not_affect_digest_key_or_equality(files, tmp_path):
    directory = unpack_upload(files, tmp_path).directory
    corpus, limited_corpus = (
        Corpus.from_folder(directory),
        Corpus.from_folder(directory, limits=DURATION_LIMITS[0]),
    )
    assert corpus.digest == limited_corpus.digest
    assert corpus.utterances == limited_corpus.utterances
    assert corpus.utterances[0].key == limited_corpus.utterances[0].key
