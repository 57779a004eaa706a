"""The agent and its workers: the programs that serve a host."""
