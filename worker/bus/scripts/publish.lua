#!lua
-- Dedupe, check the limits and queue one event.

return queue.publish_offer(QUEUE, INPUT)
