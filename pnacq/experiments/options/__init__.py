"""What each command accepts. These modules are light, so that `--help` is quick."""
