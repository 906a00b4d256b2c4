"""Surface maps: the grid, the covariates on it, and the files that show the result."""
