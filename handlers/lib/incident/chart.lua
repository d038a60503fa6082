-- The first look's chart of the alert's expression. It has an event of its own, so that nothing waits for it.
local bus, config, slack = require("bus"), require("config"), require("slack")
local expression, format = require("incident.expression"), require("incident.format")

local chart = {}

local settings = config.get("prometheus", { alert_charts = false })
local sources = settings.sources or {}
assert(type(sources) == "table", '[handlers.prometheus] sources must be like { staging = "http://staging:9090" }')

function chart.order(incident)
  local alert = incident.alert or {}
  local promql = expression.in_link(alert.url)
  if promql and settings.alert_charts ~= false and sources[alert.origin] ~= false then
    bus.emit("incident.chart", {
      root = incident.roots[1],
      promql = promql,
      origin = alert.origin,
      labels = alert.labels,
      title = incident.name,
      started_at = incident.started_at,
    })
  end
end

function chart.post(event)
  local has_prometheus, prometheus = pcall(require, "prometheus") -- prometheus.lua, unless you have deleted it
  if not has_prometheus then
    return
  end
  local order = event.data
  local promql, threshold, lowest = expression.split(order.promql)
  local shown, err = prometheus.chart(order.root, promql, {
    url = sources[order.origin],
    title = order.title,
    labels = order.labels,
    threshold = threshold,
    lowest = lowest,
    mark = { time = order.started_at, label = "the alert began" },
  })
  if not shown then
    slack.reply(order.root, "**No chart of the alert's expression:** " .. format.plain(err), { background = true })
  end
end

return chart
