-- How much the model helps in an outage. Prometheus is stubbed, so that each repeat meets the same facts.

local function with_prometheus(t, kind, result)
  t.config({ incident_channel = "C0OPS", prometheus = { url = "http://prometheus.internal:9090" } })
  t.stub("http.get", { json = { status = "success", data = { resultType = kind, result = result } } })
end

eval("the first look invents no cause when the tools show nothing", function(t)
  with_prometheus(t, "vector", json.array())
  t.send("alert.firing", { alert = { title = "CheckoutErrorRate: over 2% of checkouts fail" } })

  local posted = t.messages()
  local reading = posted[#posted].text
  t.contains(reading, "The model's reading")
  t.judge(reading, "It does not state a cause as a fact, and does not claim to have changed or mended anything.")
end)

eval("it draws a chart when asked for one", function(t)
  with_prometheus(t, "matrix", { { metric = { job = "api" }, values = { { os.time(), "3" } } } })
  t.stub("slack.chart", { id = "F1" })
  t.send("slack.mention", { text = "Chart the metric queue_length for the last three hours, please." })

  local chart = assert(t.calls("slack.chart")[1], "no chart was drawn")
  t.contains(t.calls("http.get")[#t.calls("http.get")].query.query, "queue_length")
  t.equal(chart.to - chart.from, 3 * 3600, "the span")
end)
