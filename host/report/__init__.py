"""The result record's views and files, and the regression gate."""
