"""Linear algebra on stored matrices, with no knowledge of PCA or LDA."""
