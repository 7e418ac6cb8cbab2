"""The mathematics of PCA and LDA, and the fitted models that result."""
