"""The config file and the settings."""
