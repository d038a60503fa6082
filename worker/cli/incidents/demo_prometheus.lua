-- Takes the place of handlers/prometheus.lua in `moonbus demo`, and charts invented numbers.
local slack = require("slack")

local function chart(target, promql, options)
  local points = {}
  for time = os.time() - 3600, os.time(), 30 do
    local rise = math.min(math.max(time - options.mark.time + 90, 0) / 240, 1)
    table.insert(points, { time, 0.004 + 0.002 * math.random() + 0.05 * rise })
  end
  return slack.chart(target, {
    title = options.title,
    note = promql .. " (invented numbers)",
    series = { { label = "service=checkout", points = points } },
    threshold = options.threshold,
    mark = options.mark,
  })
end

return { chart = chart }
