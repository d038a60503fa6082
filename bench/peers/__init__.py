"""What moonbus is measured against. Each file is a program, set up as its own manual advises for speed."""
