local expression = require("incident.expression")

local PROMETHEUS = "http://prometheus.internal:9090"

local function series(labels, latest)
  return { metric = labels, values = { { os.time() - 30, "0" }, { os.time(), tostring(latest) } } }
end

local function answer(result)
  return { json = { status = "success", data = { resultType = "matrix", result = result } } }
end

local function with_prometheus(t, result, settings)
  settings = settings or {}
  settings.url = PROMETHEUS
  t.config({ incident_channel = "C0OPS", incidents = {}, prometheus = settings })
  t.stub("http.get", type(result) == "function" and result or answer(result))
  t.stub("slack.chart", { id = "F1" })
end

local function fire(t, encoded, alert)
  alert = alert or {}
  alert.url = encoded and "http://elsewhere.example/graph?g0.expr=" .. encoded .. "&g0.tab=1"
  t.model("Nothing stands out.")
  t.send("alert.firing", { alert = alert })
  return t.calls("slack.chart")[1]
end

local function labels_in(chart)
  local labels = {}
  for index, each in ipairs(chart.series) do
    labels[index] = each.label
  end
  return labels
end

local function said(t)
  local texts = {}
  for index, message in ipairs(t.messages()) do
    texts[index] = message.text
  end
  return table.concat(texts, "\n")
end

test("a threshold is taken off only where that leaves the alert's own series", function(t)
  for promql, parts in pairs({
    ["rate(errors[5m]) > 0.05"] = { "rate(errors[5m])", 0.05, false },
    ['(sum by (job) (x{a!="b > 1",c=~`\\`}) <= -1e+06)'] = { 'sum by (job) (x{a!="b > 1",c=~`\\`})', -1e6, true },
    ['x{a="\\" or "} > (2 * 0.25)'] = { 'x{a="\\" or "}', 0.5, false },
    ["10 > free / 2"] = { "free / 2", 10, true },
    ["(a > 1) / (b or c) >= 3"] = { "(a > 1) / (b or c)", 3, false },
    ["job:and:errors>1"] = { "job:and:errors", 1, false },
    ["up == 0"] = { "up", 0, true },
    ["up != 1"] = { "up", 1, true },
  }) do
    t.equal({ expression.split(promql) }, parts, promql)
  end
  for _, whole in ipairs({
    "absent(up)", "a > b", "a > 1 and b > 2", "a OR b > 2", "a unless on (job) b > 2", "a > 1 < 5", "a > bool 1",
    "1 < bool a", "a > 2 * b", "a > 2 + 1", "a > 010", "a > 1 / 0", "a > 5m", "count(a > 1)", "a # > 1", "(a > 1", "",
  }) do
    t.equal({ expression.split(whole) }, { whole }, whole)
  end
end)

test("the chart shows the last hour from the configured Prometheus, whatever host the alert names", function(t)
  with_prometheus(t, { series({ job = "api" }, 0.2) })
  local chart = fire(t, "rate%28errors%5B5m%5D%29+%2B+1+%3E+0.05")

  local request = t.calls("http.get")[1]
  t.equal({ #t.calls("http.*"), request.url }, { 1, PROMETHEUS .. "/api/v1/query_range" })
  t.equal({ request.query.query, request.query["end"] - request.query.start }, { "rate(errors[5m]) + 1", 3600 })
  t.equal({ chart.threshold, chart.target.ts, labels_in(chart) }, { 0.05, t.messages()[1].ts, { "job=api" } })
end)

test("of many series, the alert's own are drawn, the worst first", function(t)
  local found = { series({ zone = "b", pod = "other" }, 0), series({ zone = "a", pod = "odd" }, "NaN") }
  for number = 1, 12 do
    table.insert(found, series({ zone = "a", pod = "p" .. number }, 20 - number))
  end
  with_prometheus(t, found)
  local chart = fire(t, "free+%3C+10", { labels = { zone = "a", severity = "page" } })

  t.equal({ #chart.series, labels_in(chart)[1], labels_in(chart)[10] }, { 10, "pod=p12", "pod=p3" })
  t.contains(chart.note, "10 of 14 series")
end)

test("each source can have a Prometheus of its own, or none", function(t)
  with_prometheus(t, { series({}, 1) }, { sources = { staging = "http://staging:9090", lab = false } })
  fire(t, "up", { origin = "lab", title = "One" })
  fire(t, "up", { origin = "staging", title = "Two" })
  t.equal({ #t.calls("http.get"), t.calls("http.get")[1].url }, { 1, "http://staging:9090/api/v1/query_range" })
end)

test("nothing is asked or said for an alert without an expression, or with alert_charts off", function(t)
  with_prometheus(t, {})
  fire(t, nil, { title = "One" })
  with_prometheus(t, {}, { alert_charts = false })
  fire(t, "up", { title = "Two" })
  t.equal(t.calls("http.get"), {})
  assert(not said(t):find("chart"))
end)

test("a Prometheus that is down, or has no data, costs only the chart, and the thread is told", function(t)
  with_prometheus(t, function() return nil, "cannot connect", "unavailable" end)
  fire(t, "up", { title = "One" })
  with_prometheus(t, json.array())
  fire(t, "up", { title = "Two" })

  t.contains(said(t), "cannot connect")
  t.contains(said(t), "has no data for it in the last 60 minutes")
  t.equal(select(2, said(t):gsub("Nothing stands out", "")), 2)
end)

test("the agent draws a chart in the thread that asks, and cannot choose the server", function(t)
  with_prometheus(t, { series({ job = "api" }, 1) })
  t.model({ tool = "prometheus_chart", args = { query = "up", minutes = 180, url = "http://other" } }, "There.")
  local question = t.send("slack.mention", { text = "Chart it, please." })

  local chart = t.calls("slack.chart")[1]
  t.equal({ chart.target.ts, chart.title, chart.to - chart.from }, { question.ts, "up", 3 * 3600 })
  t.contains(t.calls("http.get")[1].url, PROMETHEUS)
  t.contains(t.calls("model")[2].text, "Posted a chart of 1 series")
end)
