import io

import matplotlib as mpl
import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal

from gramian import plot

IMAGES = np.random.default_rng(0).integers(0, 256, (5, 4, 3), np.uint8)
SPECIAL_LABELS = ["$x$", "_a", r"$\nonsense{$", "Ольга", "100% & more"]


@pytest.fixture(autouse=True)
def use_headless_backend(monkeypatch):
    pyplot.switch_backend("agg")
    monkeypatch.setattr(pyplot, "show", lambda: pytest.fail("show was called"))
    yield
    pyplot.close("all")


def get_tiles(figure):
    return np.array([ax.images[0].get_array() for ax in figure.axes])


def get_titles(figure):
    return [ax.get_title() for ax in figure.axes]


def render_svg(figure):
    with mpl.rc_context({"svg.fonttype": "none"}):
        figure.savefig(svg := io.StringIO(), format="svg")
    return svg.getvalue().replace("&amp;", "&")


def test_eigenfaces_draws_mean_first_and_zero_as_mid_gray():
    figure = plot.eigenfaces([[0, 1, -2, 2], [0, 0, 0, 0]], [10, 20, 30, 50], shape=(2, 2))
    assert get_titles(figure) == ["Mean", "1", "2"]
    assert_allclose(
        get_tiles(figure).reshape(3, 4), [[0, 0.25, 0.5, 1], [0.5, 0.75, 0, 1], [0.5] * 4]
    )


def test_flattened_and_stacked_images_give_same_tiles():
    flattened = plot.eigenfaces(IMAGES.reshape(5, -1), IMAGES[0].ravel(), shape=(4, 3))
    assert_array_equal(get_tiles(flattened), get_tiles(plot.eigenfaces(IMAGES, IMAGES[0])))


def test_gallery_keeps_relative_brightness():
    figure = plot.gallery([[[0, 10]], [[10, 40]], [[20, 20]]], columns=2)
    assert_allclose(get_tiles(figure)[:, 0], [[0, 0.25], [0.25, 1], [0.5, 0.5]])
    assert figure.axes[0].get_subplotspec().get_geometry()[:2] == (2, 2)


@pytest.mark.parametrize("axes", [np.eye(4), 3 * np.tri(4)], ids=["orthonormal", "oblique"])
def test_reconstructions_use_requested_component_counts(axes):
    figure = plot.reconstructions([[0, 1], [0.2, 0.8]], axes, [0.5] * 4, [0, 2, 4])
    assert get_titles(figure) == ["k = 0", "k = 2", "k = 4", "Original"]
    expected = [[0.5] * 4, [0, 1, 0.5, 0.5], [0, 1, 0.2, 0.8], [0, 1, 0.2, 0.8]]
    assert_allclose(get_tiles(figure).reshape(4, 4), expected, atol=1e-12)


def test_reconstructions_default_counts_end_with_all_components():
    figure = plot.reconstructions(IMAGES[0].ravel(), IMAGES[1:4], IMAGES[4])
    assert get_titles(figure) == ["k = 1", "k = 2", "k = 3", "Original"]


def test_matches_show_names_and_distances():
    figure = plot.matches(IMAGES[0], IMAGES[1:3].reshape(2, -1), [0.125, 2], ["ann", 7])
    assert get_titles(figure) == ["Probe", "ann\n0.125", "7\n2"]
    assert_array_equal(get_tiles(figure)[2].argsort(None), IMAGES[2].astype(float).argsort(None))


def test_long_match_titles_do_not_overlap():
    figure = plot.matches(IMAGES[0], IMAGES[1:3], [1, 2], ["Wolfgang_Amadeus_Mozart"] * 2)
    figure.draw_without_rendering()
    left, right = (ax.title.get_window_extent() for ax in figure.axes[1:])
    assert not left.overlaps(right)


def test_long_title_does_not_widen_figure():
    short, long = (plot.gallery(IMAGES[:2], ["a", name]) for name in ("b", "x" * 200 + "END"))
    assert short.get_figwidth() == long.get_figwidth()
    assert get_titles(long)[1].endswith("END")


def test_gallery_formats_none_and_numeric_titles():
    figure = plot.gallery(IMAGES[:4], [None, -18180.3, np.float32(0.123456), 2024])
    assert get_titles(figure) == ["unknown", "-18,180", "0.1235", "2024"]


@pytest.mark.parametrize(
    ("input_shape", "expected_shape"),
    [((9, 8), (1, 9, 8)), ((9, 8, 3), (1, 9, 8, 3)), ((2, 9, 8, 4), (2, 9, 8, 3))],
)
def test_gallery_accepts_single_and_color_images(input_shape, expected_shape):
    images = np.random.default_rng(0).integers(0, 256, input_shape)
    assert (
        get_tiles(plot.gallery(images, "Ana" if expected_shape[0] == 1 else None)).shape
        == expected_shape
    )


def test_projection_axis_labels_show_variance_ratios():
    ax = plot.projection(np.eye(3), shares=[0.5, 0.125, 0.1])
    assert ("50.0%" in ax.get_xlabel(), "12.5%" in ax.get_ylabel()) == (True, True)


def test_biplot_draws_the_longest_loadings_on_one_scale():
    axes = np.array([[0.6, 0.0, 0.1, -0.8], [0.0, 0.5, 0.1, 0.6]])
    ax = plot.biplot([[3, 4], [-1, 0]], axes, list("abcd"), arrows=3)
    tips = {text.get_text(): text.xy for text in ax.texts if text.get_text()}
    assert list(tips) == ["d", "a", "b"]
    assert_allclose(list(tips.values()), 4 * axes.T[[3, 0, 1]])
    assert ax.collections[0].get_offsets().tolist() == [[3, 4], [-1, 0]]


def test_biplot_labels_of_correlated_features_do_not_overlap():
    ax = plot.biplot(np.eye(2), np.ones((2, 4)))
    ax.figure.draw_without_rendering()
    boxes = [text.get_window_extent() for text in ax.texts if text.get_text()]
    assert [box.count_overlaps(boxes) for box in boxes] == [1] * 4


def test_variance_draws_ratios_and_cumulative_sum():
    ax = plot.variance([0.5, 0.25, 0.125])
    assert_allclose(ax.lines[0].get_xydata(), [[1, 0.5], [2, 0.75], [3, 0.875]])
    assert_allclose(ax.patches[0].get_data().values, [0.5, 0.25, 0.125])


def test_projection_groups_first_two_components_by_class():
    ax = plot.projection(np.arange(9).reshape(3, 3), [10, 2, 10])
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["2", "10"]
    assert [collection.get_offsets().tolist() for collection in ax.collections] == [
        [[3, 4]],
        [[0, 1], [6, 7]],
    ]


@pytest.mark.parametrize("style", ["default", "ggplot", "grayscale"])
def test_forty_classes_have_distinct_styles(style):
    with pyplot.style.context(style):
        ax = plot.projection(np.zeros((40, 2)), range(40))
    styles = {(*c.get_facecolor()[0], c.get_paths()[0].vertices.tobytes()) for c in ax.collections}
    assert len(styles) == 40


def test_points_with_a_missing_label_are_drawn():
    ax = plot.projection(np.zeros((4, 2)), ["a", None, np.nan, "a"])
    assert [len(collection.get_offsets()) for collection in ax.collections] == [2, 1, 1]


@pytest.mark.parametrize("shape", [(5,), (5, 1)])
def test_one_component_gives_histograms_with_shared_bins(shape):
    ax = plot.projection(np.reshape([0, 0, 1, 9, 9], shape), list("aaabb"))
    first, second = (patch.get_data() for patch in ax.patches)
    assert (first.values.sum(), second.values[-1]) == (3, 2)
    assert_array_equal(first.edges, second.edges)


@pytest.mark.parametrize(
    "draw",
    [
        lambda labels: plot.projection(np.eye(5), labels).figure,
        lambda labels: plot.projection(range(5), labels).figure,
        lambda labels: plot.matches(IMAGES[0], IMAGES, range(5), labels),
        lambda labels: plot.biplot(np.eye(5), np.eye(5), labels).figure,
        lambda labels: plot.gallery(IMAGES, labels),
    ],
)
def test_labels_are_plain_text(draw):
    svg = render_svg(draw(SPECIAL_LABELS))
    assert all(f">{label}<" in svg for label in SPECIAL_LABELS)
    assert ">a\ufffd[0m\ufffd<" in render_svg(draw(["a\x1b[0m\udce9", *"bcde"]))


def test_missing_glyph_uses_fallback_font():
    # Matplotlib ships this hiragana in STIX but not in DejaVu Sans, and warns of a missing glyph.
    figure = plot.gallery(IMAGES[:1], ["の"])
    figure.savefig(io.BytesIO())
    assert len(figure.axes[0].title.get_fontfamily()) == 2


def test_given_figure_and_axes_are_used():
    left, right = Figure().subfigures(1, 2)
    ax = left.add_subplot()
    assert plot.variance([1], ax=ax) is plot.projection([[0, 1]], ax=ax) is ax
    assert plot.eigenfaces(IMAGES, figure=right) is right
    assert len(right.axes) == 5
    assert not pyplot.get_fignums()


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: plot.eigenfaces(np.eye(12)), "shape="),
        (lambda: plot.eigenfaces(np.eye(12), shape=(5, 5)), "matching"),
        (lambda: plot.eigenfaces(IMAGES, IMAGES[0].T), r"\(4, 3\), not \(3, 4\)"),
        (lambda: plot.gallery(IMAGES, "ab"), "5 titles"),
        (lambda: plot.gallery(IMAGES, columns=0), "columns"),
        (lambda: plot.matches(IMAGES[0], IMAGES, [1]), "5 distances"),
        (lambda: plot.reconstructions(IMAGES[0], IMAGES, IMAGES[1], [6]), "5 axes"),
        (lambda: plot.projection(np.eye(3), "ab"), "3 labels"),
        (lambda: plot.biplot(np.eye(3), np.eye(3), "ab"), "3 feature_names"),
        (lambda: plot.biplot(np.eye(3), np.eye(3)[:1]), "at least 2"),
        (lambda: plot.projection(np.eye(3), shares=[0.5]), "2 shares"),
        (lambda: plot.projection([]), "points"),
        (lambda: plot.variance([30, 20]), "fractions"),
    ],
)
def test_invalid_input_raises_and_creates_no_figure(draw, message):
    with pytest.raises(ValueError, match=message):
        draw()
    assert not pyplot.get_fignums()
