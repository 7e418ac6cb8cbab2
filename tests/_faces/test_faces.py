import tracemalloc

import numpy as np
import pytest
from PIL import Image
from scipy.spatial.distance import cdist
from sklearn.utils.estimator_checks import parametrize_with_checks

import gramian
from gramian import FaceRecognizer
from reference.faces import compute_image_distances, fisher_distances, synthetic_faces

SUBJECTS, SHAPE = synthetic_faces(26), (12, 10)
NAMES = np.array(["Ana", "Bo", "Cy", "Dee", "Éa", "Fu"])
IMAGES, LABELS = SUBJECTS[:6, :4].reshape(-1, *SHAPE), NAMES.repeat(4)
PROBES, IMPOSTORS = SUBJECTS[:6, 4], SUBJECTS[6:].reshape(-1, *SHAPE)


@pytest.fixture(params=["fisher", "eigen"])
def model(request):
    return FaceRecognizer(request.param).fit(IMAGES, LABELS)


@parametrize_with_checks([FaceRecognizer(), FaceRecognizer("eigen")])
def test_face_recognizer_passes_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("flat", [False, True])
@pytest.mark.parametrize(("subject_count", "images_per_subject"), [(6, 4), (2, 4), (3, 50)])
def test_fisher_distances_match_the_dense_formula(subject_count, images_per_subject, flat, backend):
    faces = synthetic_faces(subject_count, images_per_subject + 1, (1, 101) if flat else (32, 64))
    faces = faces[:, :, 0] if flat else faces
    images = faces[:, 1:].reshape(-1, *faces.shape[2:])
    labels = np.arange(subject_count).repeat(images_per_subject)
    matches = FaceRecognizer().fit(images, labels).search(faces[:, 0], 99)
    if flat:
        expected = fisher_distances(images, labels, faces[:, 0])
    else:
        expected = compute_image_distances(images, labels, faces[:, 0], dct_shape=(19, 39))
    nearest = np.sort(expected.reshape(subject_count, subject_count, images_per_subject).min(2))
    np.testing.assert_allclose(matches.distances, nearest, atol=1e-5)
    np.testing.assert_allclose(np.take_along_axis(expected, matches.indices, 1), nearest, atol=1e-5)
    assert (matches.labels == labels[matches.indices]).all()


def test_eigenfaces_match_the_svd():
    model = FaceRecognizer("eigen", 7).fit(IMAGES, LABELS)
    mean = IMAGES.mean(0).ravel()
    gallery, probes = IMAGES.reshape(24, -1) - mean, PROBES.reshape(6, -1) - mean
    components = np.linalg.svd(gallery)[2][:7]
    expected = cdist(probes @ components.T, gallery @ components.T).min(1)
    np.testing.assert_allclose(model.search(PROBES).distances[:, 0], expected)
    reconstructed = mean + probes @ components[:3].T @ components[:3]
    np.testing.assert_allclose(model.reconstruct(PROBES, 3), reconstructed.reshape(PROBES.shape))


def make_palette_image(image):
    palette_image = Image.fromarray(255 - image)
    palette_image.putpalette(np.arange(255, -1, -1).repeat(3).tolist())
    return palette_image


@pytest.mark.parametrize(
    "convert",
    [
        list,
        np.asfortranarray,
        lambda stack: stack.reshape(len(stack), -1),
        lambda stack: stack.astype(float),
        lambda stack: stack[..., None].repeat(3, -1),
        lambda stack: [make_palette_image(image) for image in stack],
    ],
)
def test_all_input_formats_give_same_distances(model, convert):
    other = FaceRecognizer(model.method).fit(convert(IMAGES), LABELS)
    expected = model.search(PROBES)
    for matches in (other.search(PROBES), model.search(convert(PROBES))):
        np.testing.assert_allclose(matches.distances, expected.distances, rtol=1e-4)
    assert model.predict(convert(PROBES)[2]).tolist() == ["Cy"]


def test_different_pixel_scale_is_normalized_or_raises(model):
    for probes in (PROBES / 255, PROBES * np.uint16(257), [PROBES[0], *PROBES[1:] / 255]):
        if model.method == "fisher":
            np.testing.assert_allclose(model.transform(probes), model.transform(PROBES))
        else:
            with pytest.raises(ValueError, match="different scale"):
                model.predict(probes)
    with pytest.raises(ValueError, match="different scale"):
        FaceRecognizer("eigen").fit(IMAGES / 255, LABELS).predict(PROBES)


@pytest.mark.parametrize(
    ("probes", "message"),
    [
        (PROBES.transpose(0, 2, 1), r"shape \(10, 12\)"),
        (PROBES[0].T, r"shape \(10, 12\)"),
        ([PROBES[0], PROBES[1, 1:]], "image 1 has shape"),
        (PROBES * np.nan, "NaN"),
        ([], "no images"),
    ],
)
def test_invalid_probes_raise_descriptive_error(model, probes, message):
    with pytest.raises(ValueError, match=message):
        model.predict(probes)


def test_fit_handles_single_duplicate_and_constant_images(model):
    for images in (IMAGES[::4], IMAGES[::4].repeat(3, 0)):
        model.fit(images, NAMES.repeat(len(images) // 6))
        assert model.score(PROBES, NAMES) == 1
    blanks = np.stack([np.zeros(SHAPE), np.full(SHAPE, 255)])
    model.fit([*IMAGES, *blanks], [*LABELS, "nobody", "nobody"])
    assert model.predict([*PROBES, *blanks]).tolist() == [*NAMES, "nobody", "nobody"]
    with pytest.raises(ValueError, match="images are identical"):
        model.fit(IMAGES[[0, 0, 0, 0]], [1, 1, 2, 2])
    assert model.score(PROBES, NAMES) == 1


def test_enroll_preserves_components_and_long_labels(model):
    before = model.transform(PROBES)
    model.enroll(SUBJECTS[6, :4], "A much longer name").enroll(PROBES[1], ["Bo"])
    matches = model.search([SUBJECTS[6, 4], PROBES[1]])
    assert matches.labels.tolist() == [["A much longer name"], ["Bo"]]
    assert (matches.indices[1, 0], matches.distances[1, 0]) == (28, pytest.approx(0, abs=1e-9))
    with pytest.raises(TypeError, match="differs in type"):
        model.enroll(PROBES[0], 7)
    assert len(model.classes_) == 7
    assert (model.transform(PROBES) == before).all()


def test_calibration_rejects_impostors_and_preserves_distances(model):
    before = model.search(IMPOSTORS).distances
    matches = model.calibrate(IMPOSTORS, 0.1).search(IMPOSTORS)
    is_within_threshold = before[:, 0] <= model.threshold_
    assert is_within_threshold.sum() == 9  # the threshold is just under the 10th of 100
    assert not matches.accepted[~is_within_threshold].any()
    assert (matches.distances == before).all()
    rejected_count = model.predict(IMPOSTORS).tolist().count(None)
    assert rejected_count == 100 - matches.accepted.sum()
    assert model.score(IMPOSTORS, ["someone"] * 100) == rejected_count / 100
    with pytest.raises(ValueError, match="at least 999 images"):
        model.calibrate(IMPOSTORS, 0.001)
    with pytest.raises(ValueError, match="is enrolled"):
        model.calibrate(IMAGES)
    assert model.set_params(threshold=1.5).threshold_ == 1.5
    assert model.set_params(threshold=None).fit(IMAGES, LABELS).threshold_ is None


def test_impostors_coinciding_in_one_dimension_are_not_reported_as_enrolled():
    impostors = synthetic_faces(20000, 1, seed=1)[:, 0]
    model = FaceRecognizer().fit(IMAGES[:8], LABELS[:8]).calibrate(impostors)
    is_within_threshold = model.search(impostors).distances <= model.threshold_
    assert is_within_threshold.mean() == pytest.approx(0.05, abs=1e-3)


@pytest.mark.parametrize("shape", [(1, 40), (40, 1), (3, 2000), (2000, 3), (9, 9)])
def test_extreme_aspect_ratios_are_recognized(shape):
    faces = synthetic_faces(3, 4, shape)
    model = FaceRecognizer(threshold=1).fit(faces[:, 1:].reshape(9, *shape), np.arange(9) // 3)
    assert model.predict(faces[:, 0]).tolist() == [0, 1, 2]


def test_mirror_image_subjects_are_distinguished():
    images = np.concatenate([IMAGES[:4], IMAGES[:4, :, ::-1]])
    model = FaceRecognizer().fit(images, np.arange(8) // 4)
    assert model.predict([PROBES[0], PROBES[0, :, ::-1]]).tolist() == [0, 1]


def test_fit_does_not_upcast_uint8_images():
    images = np.tile(synthetic_faces(2, 1, (100, 100))[:, 0], (1000, 1, 1))
    tracemalloc.start()
    FaceRecognizer().fit(images, np.arange(2000) % 2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3 * images.nbytes


def test_att_accuracy_under_uniform_and_side_illumination(shared):
    images, labels, _ = gramian.load_images(shared / "data" / "att_faces")
    first = np.arange(400) % 10 < 5
    model = FaceRecognizer().fit(images[first].reshape(200, -1), labels[first])
    assert model.image_shape_ == (112, 92)
    assert model.score(images[~first], labels[~first]) >= 186 / 200
    # OpenCV's Eigenfaces gets 180 under uniform illumination.
    assert model.score(images[~first] * np.linspace(0.4, 1, 92), labels[~first]) >= 180 / 200
