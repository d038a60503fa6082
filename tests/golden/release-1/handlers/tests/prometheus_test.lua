local agent = require("agent")

local function query(t, answer, promql)
  t.config({ prometheus = { url = "http://prometheus.internal:9090/" } })
  t.stub("http.get", { status = 200, json = answer })
  t.model({ tool = "prometheus_query", args = { query = promql } }, "Done.")
  t.send("slack.mention", { text = "How is the API?" })
  for _, message in ipairs(agent.history(t.messages()[1].thread)) do
    if message.role == "tool" then
      return message.text
    end
  end
end

test("the agent sees each series with its labels", function(t)
  local series = { metric = { job = "api" }, value = { 1700000000, "0.25" } }
  local result = query(t, { status = "success", data = { resultType = "vector", result = { series } } }, "up")

  t.contains(result, '"job":"api"')
  t.contains(result, '"0.25"')
  t.equal(t.calls("http.get")[1].url, "http://prometheus.internal:9090/api/v1/query")
end)

test("a query that Prometheus refuses goes back to the model", function(t)
  t.contains(query(t, { status = "error", error = "parse error" }, "up{"), "parse error")
end)
