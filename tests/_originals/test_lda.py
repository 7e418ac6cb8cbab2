import copy
import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_iris, load_wine

from gramian._originals import lda as lda_module
from LDA import LDA
from reference import original_lda
from reference.original_lda import align_signs, compute_directions, make_four_class_data
from reference.scatter import assert_close, compute_class_scatter


def make_table(X, y):
    return pd.DataFrame(X).add_prefix("x").assign(Label=y)


def get_directions(model):
    return model.transform(np.eye(model.data.shape[1] - 1))


def assert_rows_close_up_to_sign(actual, expected, tolerance=1e-10):
    assert_close(align_signs(actual, expected), expected, tolerance)


@pytest.fixture
def iris():
    return make_table(*load_iris(return_X_y=True))


def test_two_iris_species_match_fisher_1936(iris):
    """R. A. Fisher, The use of multiple measurements in taxonomic problems, 1936."""
    model = LDA(iris[iris.Label < 2], 1)
    assert_allclose(model.w_scatter().diagonal(), [19.1434, 11.8658, 12.2978, 2.4604], atol=5e-5)
    assert_allclose(model.w_scatter()[0], [19.1434, 9.0356, 9.7634, 3.2394], atol=5e-5)
    (direction,) = get_directions(model)
    assert_allclose(direction / direction[0], [1, 5.9037, -7.1299, -10.1036], rtol=2e-4)


def test_three_iris_species_match_r_mass(iris):
    model = LDA(iris, 2)
    scalings = get_directions(model)
    within, between = (
        (scalings @ S @ scalings.T).diagonal() for S in (model.w_scatter(), model.b_scatter())
    )
    ld1 = np.array([0.8293776, 1.5344731, -2.2012117, -2.8104603])
    assert_allclose(align_signs(scalings[0], ld1) / np.sqrt(within[0] / 147), ld1, atol=1e-7)
    assert_allclose(between / within / sum(between / within), [0.9912, 0.0088], atol=5e-5)


@pytest.mark.parametrize(
    ("X", "y", "k"), [(*make_four_class_data(), 3), (*load_wine(return_X_y=True), 2)]
)
def test_lda_matches_reference_without_original_bugs(X, y, k):
    model, expected = LDA(make_table(X, y), k), compute_class_scatter(X, y)
    assert model.size == (len(X), X.shape[1] + 1)
    assert_close(model.w_scatter(), original_lda.compute_within_scatter(X, y), 1e-13)
    assert_close(model.b_scatter(), expected.between, 1e-13)
    assert_rows_close_up_to_sign(model.disc(), original_lda.compute_discriminants(X, y, k))


@pytest.mark.parametrize("dtype", ["u1", "i8", "f4", "f8"])
def test_results_are_new_full_precision_float64_arrays(iris, dtype):
    X, y = (10.3 * iris.iloc[:, :4].to_numpy()).astype(dtype), iris.Label
    model = LDA(make_table(X, y), 2)
    for method in (model.w_scatter, model.b_scatter, model.disc):
        assert method().dtype == np.float64
        method()[:] = 0
    assert_close(model.w_scatter() + model.b_scatter(), compute_class_scatter(X).total, 1e-13)
    assert_rows_close_up_to_sign(
        model.disc(), original_lda.compute_discriminants(X.astype(float), y, 2)
    )


@pytest.mark.parametrize(
    "classes",
    [
        pd.Series([7, -1, 3]),
        pd.Series([0.5, 0.25, 9]),
        pd.Series(["b", "c", "a"]),
        pd.Series(["b", 2, 1]),
        pd.Series([True, False, True]),
        pd.Series([(1, 2), (0, 5), (1, 1)]),
        pd.Series([3, None, 1], dtype="Int64"),
        pd.Series(["b", "c", "a"], dtype=pd.ArrowDtype(pa.string())),
        pd.Series(pd.to_datetime(["2020-03-01", "2019-01-01", "2021-01-01"], utc=True)),
        pd.Series(pd.Categorical(["a", "b", "c"], categories=["c", "unused", "a", "b"])),
    ],
    ids=lambda classes: str(classes.dtype),
)
def test_label_order_matches_pandas_groupby(iris, classes):
    labels = classes[iris.pop("Label")].array
    iris.insert(2, "Label", labels)
    expected = iris.groupby("Label").mean().T
    pd.testing.assert_frame_equal(LDA(iris, 1).mean_vectors, expected, rtol=1e-14)


@pytest.mark.parametrize(
    "convert",
    [
        lambda frame: frame.to_dict("list"),
        lambda frame: frame.to_dict("records"),
        lambda frame: frame.to_records(index=False),
        lambda frame: frame.convert_dtypes(),
        lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
        lambda frame: frame.astype(object),
        lambda frame: frame.astype({"x0": pd.SparseDtype(float), "x1": "category"}),
        lambda frame: frame.astype(dict.fromkeys(frame, pd.SparseDtype(float))),
        lambda frame: frame.set_axis([0] * len(frame)),
    ],
)
def test_lda_accepts_every_table_format(iris, convert):
    iris["large"] = iris.x0 > 6
    expected, model = LDA(iris.astype(float), 2).disc(), LDA(convert(iris), 2)
    assert_close(model.disc(), expected, 1e-12)
    assert_close(model.transform(convert(iris.iloc[:, ::-1])), expected, 1e-12)


def test_label_parameter_selects_label_column(iris):
    renamed = iris.rename(columns={"Label": "species"})
    assert_array_equal(LDA(data=renamed, d_disc=2, label="species").disc(), LDA(iris, 2).disc())


@pytest.mark.parametrize("d_disc", [0, 1, 3, 4, 100, -1, None, np.int8(2)])
def test_d_disc_is_a_slice_bound_read_at_each_call(iris, d_disc):
    model = LDA(iris, 4)
    all_scores = model.transform(iris)
    model.d_disc = d_disc
    assert_close(model.disc(), all_scores[:d_disc], 1e-12)
    assert_close(model.transform(iris), all_scores[:d_disc], 1e-12)


@pytest.mark.parametrize(("n", "n_classes"), [(300, 3), (300, 1), (20, 3), (3, 3), (1, 1)])
def test_extra_directions_are_independent_and_deterministic(n, n_classes):
    rng = np.random.default_rng(0)
    frame = make_table(rng.normal(size=(n, 40)), np.arange(n) % n_classes).assign(x7=1.5)
    scalings = get_directions(LDA(frame, 40))
    assert_allclose(np.linalg.norm(scalings, axis=1), 1)
    assert np.linalg.matrix_rank(scalings) == 40
    assert_array_equal(get_directions(LDA(frame, 40)), scalings)
    assert_close(get_directions(LDA(frame, 25)), scalings[:25], 1e-8)


def test_directions_are_invariant_to_sample_order(iris):
    assert_close(
        get_directions(LDA(iris.sample(frac=1, random_state=0), 4)),
        get_directions(LDA(iris, 4)),
        1e-10,
    )


def test_singular_within_scatter_is_solved(iris):
    def standardize_rows(rows):
        return (rows - rows.mean(axis=1, keepdims=True)) / rows.std(axis=1, keepdims=True)

    redundant = iris.assign(constant=3.3, twice=2 * iris.x1, total=iris.x0 + iris.x2)
    assert_rows_close_up_to_sign(
        standardize_rows(LDA(redundant, 2).disc()), standardize_rows(LDA(iris, 2).disc()), 1e-8
    )
    separable = LDA(iris.assign(indicator=iris.Label == 1), 1)
    assert_close(get_directions(separable), [[0, 0, 0, 0, 1]], 1e-8)


def test_unlabeled_samples_are_excluded_from_fit_but_projected(iris):
    has_label = iris.index % 4 != 0
    model = LDA(iris.assign(Label=iris.Label.where(has_label)), 2)
    expected = LDA(iris[has_label], 2)
    assert_close(model.w_scatter(), expected.w_scatter(), 1e-13)
    assert_close(model.b_scatter(), expected.b_scatter(), 1e-13)
    assert_close(model.disc(), expected.transform(iris), 1e-12)


def test_transform_accepts_every_sample_format(iris):
    model, X = LDA(iris, 2), iris.iloc[:, :4].to_numpy()
    row = iris.iloc[0, ::-1]
    for sample in (X[0], X[0].tolist(), row, row.to_dict()):
        assert_close(model.transform(sample), model.disc()[:, :1], 1e-14)
    for samples in (X, X.tolist(), iris.assign(note="text"), pa.table(iris.iloc[:, ::-1])):
        assert_close(model.transform(samples), model.disc(), 1e-14)
    assert model.transform(X[:0]).shape == (2, 0)


def test_repeated_transform_solves_once(iris, monkeypatch):
    model, solves, solve = LDA(iris.assign(constant=0.1), 2), [], lda_module.solve_lda
    monkeypatch.setattr(lda_module, "solve_lda", lambda *a: solves.append(a) or solve(*a))
    assert_array_equal(model.transform(model.data), model.transform(model.data))
    assert len(solves) == 1


@pytest.mark.parametrize("column", range(5), ids=["tiny", "huge", "unscaled", "constant", "label"])
def test_transform_detects_edit_of_underlying_array(column):
    X, y = make_four_class_data()
    buffer = np.column_stack([X * [1e-12, 1e12, 1], np.full(len(X), 1e-9), y])
    model = LDA(pd.DataFrame(buffer, copy=False), 2, label=4)
    before = get_directions(model)
    buffer[5, column] = 2 * buffer[5, column] if column < 4 else 9
    assert_array_equal(get_directions(model), get_directions(LDA(buffer, 2, label=4)))
    assert not np.array_equal(get_directions(model), before)


def test_data_attribute_can_be_replaced(iris):
    model = LDA(iris, 2)
    for data in (iris, iris[::2], iris.drop(columns="x1")):
        model.data = data
        assert_close(model.transform(iris), LDA(model.data, 2).transform(iris), 1e-14)


@pytest.mark.parametrize(
    ("within", "between"),
    [
        (lambda W, B: W + 30 * np.eye(4), lambda W, B: B),
        (lambda W, B: W, lambda W, B: B + np.diag([9, 5, 2, 1])),
        (lambda W, B: 1e-12 * W, lambda W, B: B),
        (lambda W, B: np.eye(4), lambda W, B: B - W),
        (lambda W, B: W, lambda W, B: -B - np.eye(4)),
    ],
    ids=["ridge", "full rank", "rescaled", "maximum margin", "negative"],
)
def test_overridden_scatter_methods_are_used(iris, within, between):
    class CustomScatterLDA(LDA):
        def w_scatter(self):
            return within(super().w_scatter(), super().b_scatter())

        def b_scatter(self):
            return between(super().w_scatter(), super().b_scatter())

    model = CustomScatterLDA(iris, 2)
    expected = (
        compute_directions(model.w_scatter(), model.b_scatter(), 2) @ iris.iloc[:, :4].to_numpy().T
    )
    assert_rows_close_up_to_sign(model.disc(), expected, 1e-9)
    assert_array_equal(model.transform(iris), model.disc())


def test_instance_override_is_used_and_validated(iris):
    model = LDA(iris, 1)
    model.transform(iris)
    model.w_scatter = lambda: np.eye(4)
    assert_rows_close_up_to_sign(
        get_directions(model), compute_directions(np.eye(4), model.b_scatter(), 1)
    )
    for invalid, message in [
        (np.eye(3), "4 x 4"),
        (np.diag([1, 1, -1, 1]), "negative eigenvalues"),
    ]:
        model.w_scatter = invalid.copy
        with pytest.raises(ValueError, match=rf"w_scatter\(\).*{message}"):
            model.disc()


@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))]
)
def test_copied_lda_gives_same_transform(iris, clone):
    model = LDA(iris, 2)
    expected = model.transform(iris)
    assert_array_equal(clone(model).transform(iris), expected)


@pytest.mark.parametrize(
    ("corrupt", "error", "message"),
    [
        (lambda f: f.drop(columns="Label"), KeyError, r"'Label' among \['x0', 'x1', 'x2', 'x3'\]"),
        (lambda f: f.assign(note="text"), ValueError, "column 'note' holds text"),
        (lambda f: f.assign(day=pd.Timestamp(0)), TypeError, "column 'day'"),
        (lambda f: f.assign(z=1j), ValueError, "column 'z' holds complex"),
        (lambda f: f.assign(x2=f.x2.mask(f.index == 9)), ValueError, "row 9, column 'x2'"),
        (lambda f: f.convert_dtypes().assign(x1=pd.NA), ValueError, "NaN in row 0, column 'x1'"),
        (lambda f: f.assign(Label=None), ValueError, "no row has a label"),
        (lambda f: f[:0], ValueError, "no row has a label"),
        (lambda f: f[["Label"]], ValueError, "0 feature"),
        (lambda f: f[["x0", "Label", "Label"]], ValueError, "more than one column"),
    ],
)
def test_invalid_table_error_reports_cause(iris, corrupt, error, message):
    with pytest.raises(error, match=message):
        LDA(corrupt(iris), 2).disc()


def test_invalid_argument_error_reports_cause(iris):
    with pytest.raises(KeyError, match=r"lack the columns \['x1'\]"):
        LDA(iris, 2).transform(iris.drop(columns="x1"))
    with pytest.raises(ValueError, match="3 features, not 4"):
        LDA(iris, 2).transform(np.ones((2, 3)))
    with pytest.raises(TypeError, match="d_disc must be an integer"):
        LDA(iris, 1.5).disc()


@pytest.mark.parametrize("edit", ["assign", "in place", "without snapshot"])
def test_edited_mean_vectors_are_used(iris, edit):
    model, medians = LDA(iris, 2), iris.groupby("Label").median().T
    model.transform(iris)  # fills its cache of discriminants
    if edit == "in place":
        model.mean_vectors.iloc[:] = medians.to_numpy()
    else:
        model.mean_vectors = medians.iloc[:, ::-1]
    if edit == "without snapshot":  # as in a pickle of the original class
        del model._unedited_means
    X, centers = iris.drop(columns="Label").to_numpy(), medians[iris["Label"]].to_numpy().T
    within, between = (rows.T @ rows for rows in (X - centers, centers - X.mean(axis=0)))
    assert_allclose(model.w_scatter(), within)
    assert_allclose(model.b_scatter(), between)
    assert between[0, 0] == pytest.approx(57.28166667)  # LDA.py's value
    eigenvalues, vectors = np.linalg.eig(np.linalg.solve(within, between))
    expected = np.abs(X @ vectors[:, np.argsort(-eigenvalues.real)[:2]].real).T
    assert_allclose(np.abs(model.disc()), expected)
    assert_allclose(np.abs(model.transform(iris)), expected)
