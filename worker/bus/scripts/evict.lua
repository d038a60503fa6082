#!lua flags=allow-oom
-- Free the locks that the runs of a private queue hold, and take them out of every line.

holdings.evict(QUEUE)
