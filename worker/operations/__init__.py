"""Every query and action of an operator, as plain data. The commands only present it."""
