"""Virtual phones: Android's real adbd in a sandbox."""
