"""Each command's name, options and help. Its work is imported when it runs, so that `--help` is instant."""
