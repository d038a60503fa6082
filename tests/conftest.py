pytest_plugins = [
    "tests.support.browser",
    "tests.support.fixtures",
    "tests.support.model",
    "tests.support.service",
    "tests.support.slack",
]
