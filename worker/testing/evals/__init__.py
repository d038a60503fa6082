"""`moonbus eval`: the trials of `moonbus test` on a real model, repeated and measured."""
