pytest_plugins = [
    "tests.support.fixtures",
    "tests.support.model",
    "tests.support.service",
    "tests.support.slack",
]
