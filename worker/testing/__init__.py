"""`moonbus test`: a handler author's tests, on a real worker whose Slack, model and HTTP are stand-ins."""
