"""Rejection of impostors and non-face images."""

import numpy as np
import pytest
from sklearn.exceptions import NotFittedError

import gramian
from gramian import FaceRecognizer
from reference.faces import generate_oval_faces, synthetic_faces

SUBJECTS, SHAPE = generate_oval_faces(40, 6), (24, 20)
NOISE = np.random.default_rng(0).integers(0, 256, (100, *SHAPE), np.uint8)


def flatten_with_labels(subjects):
    return subjects.reshape(-1, *subjects.shape[2:]), np.arange(len(subjects)).repeat(
        subjects.shape[1]
    )


@pytest.fixture(params=["fisher", "eigen"])
def method(request):
    return request.param


@pytest.mark.parametrize(("subject_count", "images_per_subject"), [(2, 1), (3, 5), (30, 5)])
def test_non_faces_are_rejected_at_any_threshold(method, subject_count, images_per_subject):
    model = FaceRecognizer(method, threshold=2 if method == "fisher" else 1e9)
    model.fit(*flatten_with_labels(SUBJECTS[:subject_count, :images_per_subject]))
    ramp, stripes = np.indices(SHAPE)[0] * 10, np.indices(SHAPE)[0] % 2 * 255
    non_faces = [*NOISE, *(NOISE // 16 + 120), ramp, stripes, np.zeros(SHAPE), np.full(SHAPE, 120)]
    assert not model.search(non_faces, 2).accepted.any()
    assert model.search(SUBJECTS[:, 5] * np.linspace(0.3, 1, SHAPE[1])).accepted.all()
    assert model.set_params(threshold=None).search(non_faces).accepted.all()


def test_enroll_extends_face_space_to_atypical_subject(method):
    model = FaceRecognizer(method, threshold=2 if method == "fisher" else 1e9)
    model.fit(*flatten_with_labels(SUBJECTS[:4]))
    new_subject = synthetic_faces(1, 5, SHAPE, seed=9)[0]
    assert model.predict(new_subject[4]).tolist() == [None]
    assert model.enroll(new_subject[:4], 99).predict([new_subject[4], NOISE[0]]).tolist() == [
        99,
        None,
    ]


def test_automatic_threshold_meets_false_accept_rate(method):
    model = FaceRecognizer(method, threshold="auto", false_accept_rate=0.2)
    model.fit(*flatten_with_labels(SUBJECTS[:, :2]))
    impostors = generate_oval_faces(1000, 1, seed=1)[:, 0]
    assert 0.05 < model.search(impostors).accepted.mean() < 0.35
    assert model.error_rates_.false_accepts == pytest.approx(16 / 81)
    assert model.predict(SUBJECTS[:, 5]).tolist() == list(range(40))


def test_too_few_subjects_give_no_threshold_but_reject_noise(method, tmp_path):
    model = FaceRecognizer(method, threshold="auto").fit(*flatten_with_labels(SUBJECTS[:3, :5]))
    gramian.save(model, tmp_path / "m.npz")
    for candidate in model, gramian.load(tmp_path / "m.npz"):
        assert candidate.threshold_ is None
        assert candidate.predict([SUBJECTS[2, 5], NOISE[0]]).tolist() == [2, None]


def test_error_rates_track_effective_threshold():
    model = FaceRecognizer(threshold="auto").fit(*flatten_with_labels(SUBJECTS[:8, :3]))
    assert model.set_params(threshold=0.0).error_rates_ == (1 / 25, 1)
    assert model.set_params(threshold=2.0).error_rates_ == (1, 0)
    assert model.calibrate(SUBJECTS[8:, 0], 0.1).error_rates_ == (3 / 33, 0)
    assert model.fit(*flatten_with_labels(SUBJECTS[:8])).error_rates_ == (None, None)
    with pytest.raises(NotFittedError, match="fit again"):
        model.set_params(threshold="auto").predict(SUBJECTS[0])


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"threshold": 2.5}, "0 to 2"),
        ({"threshold": np.inf, "method": "eigen"}, "never reject"),
        ({"threshold": np.nan}, "distance >= 0"),
        ({"threshold": "automatic"}, "distance >= 0"),
        ({"false_accept_rate": 5}, "between 0 and 1"),
    ],
)
def test_invalid_threshold_or_rate_raises(parameters, message):
    with pytest.raises(ValueError, match=message):
        FaceRecognizer(**parameters).fit(*flatten_with_labels(SUBJECTS[:3]))
    model = FaceRecognizer(parameters.get("method", "fisher")).fit(
        *flatten_with_labels(SUBJECTS[:3])
    )
    with pytest.raises(ValueError, match=message):
        model.set_params(**parameters).predict(SUBJECTS[0])


@pytest.mark.parametrize("k", [1, None])
def test_calibrate_raises_on_enrolled_image(method, k):
    model = (
        FaceRecognizer(method, k).fit(*flatten_with_labels(SUBJECTS[:2])).enroll(SUBJECTS[2, 0], 2)
    )
    for enrolled in SUBJECTS[1, 3], SUBJECTS[2, 0]:
        with pytest.raises(ValueError, match="image 37 is enrolled"):
            model.calibrate([*SUBJECTS[3:, 0], enrolled.astype(float)])


@pytest.fixture(scope="module")
def att(shared):
    return gramian.load_images(shared / "data" / "att_faces").images.reshape(40, 10, 112, 92)


def shuffle_subjects(subjects, seed):
    rng = np.random.default_rng(seed)
    return np.stack([rng.permutation(images) for images in rng.permutation(subjects)])


@pytest.mark.parametrize(("images_per_subject", "max_error_rate"), [(1, 0.22), (5, 0.45 * 0.056)])
def test_att_error_rate_is_below_opencv(att, images_per_subject, max_error_rate):
    """OpenCV's Eigenfaces, the better of its two, has 5.6 % error with five images per subject."""
    scores = [
        FaceRecognizer()
        .fit(*flatten_with_labels(subjects[:, :images_per_subject]))
        .score(*flatten_with_labels(subjects[:, images_per_subject:]))
        for subjects in (shuffle_subjects(att, seed) for seed in range(20))
    ]
    assert 1 - np.mean(scores) <= max_error_rate


@pytest.mark.parametrize("angle", range(0, 360, 45))
def test_att_accuracy_under_unseen_illumination(att, angle):
    vertical, horizontal = np.linspace(-1, 1, 112)[:, None], np.linspace(-1, 1, 92)
    illumination = 1 + 0.5 * (
        np.cos(np.radians(angle)) * horizontal + np.sin(np.radians(angle)) * vertical
    )
    model = FaceRecognizer().fit(*flatten_with_labels(att[:, :5]))
    # OpenCV's Eigenfaces gets 180 of 200 under uniform illumination.
    assert model.score(*flatten_with_labels(att[:, 5:] * illumination)) > 180 / 200


@pytest.mark.slow
def test_att_automatic_threshold_error_rates(att):
    false_accept_rates, false_reject_rates = [], []
    for subjects in (shuffle_subjects(att, seed) for seed in range(20)):
        model = FaceRecognizer(threshold="auto").fit(*flatten_with_labels(subjects[:30, :5]))
        false_accept_rates.append(
            model.search(flatten_with_labels(subjects[30:])[0]).accepted.mean()
        )
        false_reject_rates.append(
            1 - model.search(flatten_with_labels(subjects[:30, 5:])[0]).accepted.mean()
        )
    assert np.mean(false_accept_rates) <= 0.07
    assert np.mean(false_reject_rates) <= 0.10
