"""Deploy, check and time LiteRT models on attached devices."""
