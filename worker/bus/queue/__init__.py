"""The queue: jobs, the stream that workers read, and their leases."""
