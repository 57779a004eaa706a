"""A graph of LiteRT operators under construction, which knows its shapes and folds its constants."""
