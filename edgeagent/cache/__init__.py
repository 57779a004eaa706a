"""The delegate cache: what drivers have compiled, kept so that a model starts sooner the next time."""
