"""An invented incident, which `moonbus demo` and the playground play."""
