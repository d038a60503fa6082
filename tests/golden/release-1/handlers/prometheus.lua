-- A read-only tool with which the agent queries Prometheus, or anything that speaks its HTTP API.
-- It does nothing until moonbus.toml has:
--
--   [handlers.prometheus]
--   url = "http://prometheus.internal:9090"
--   token = "${PROMETHEUS_TOKEN}"             # if it needs one
--
--   [http]
--   allow = ["prometheus.internal:9090"]
local agent, config, http = require("agent"), require("config"), require("http")

local prometheus = config.get("prometheus")
if not prometheus then
  return
end
assert(type(prometheus.url) == "string", "[handlers.prometheus] needs a url")

local API = prometheus.url:gsub("/+$", "") .. "/api/v1/"
local MAX_SERIES = 20
local POINTS = 20

local function fetch(path, query)
  query.timeout = "20s"
  local headers = { authorization = prometheus.token and "Bearer " .. prometheus.token }
  local response, err, code = http.get(API .. path, { query = query, headers = headers })
  if not response then
    return nil, code == "too_large" and "the result is too large; aggregate it, or use topk()" or err
  end
  local answer = type(response.json) == "table" and response.json or {}
  if answer.status ~= "success" then
    return nil, answer.error or ("Prometheus answered with HTTP %d and no result"):format(response.status)
  end
  return answer
end

-- Values stay strings, as Prometheus sends them: JSON has no NaN or +Inf.
local function series_of(found)
  local series = { labels = found.metric, value = found.value and found.value[2] }
  series.histogram = found.histogram and found.histogram[2]
  if found.values then
    series.values = {}
    for index = 1, #found.values, math.ceil(#found.values / (POINTS + 1)) do
      table.insert(series.values, os.date("%m-%d %H:%M:%S ", found.values[index][1]) .. found.values[index][2])
    end
  end
  return series
end

local function query(args)
  local path, terms = "query", { query = args.query }
  if args.minutes then
    local now, seconds = os.time(), math.floor(args.minutes * 60)
    path, terms.start, terms["end"], terms.step = "query_range", now - seconds, now, seconds // POINTS
  end
  local answer, err = fetch(path, terms)
  if not answer then
    return nil, err
  end
  local kind, found = answer.data.resultType, answer.data.result
  if kind == "scalar" or kind == "string" then
    return { value = found[2] }
  elseif #found == 0 then
    return "No series match. That is not the same as a value of zero."
  end
  local result = { series = {}, warnings = answer.warnings }
  for index = 1, math.min(#found, MAX_SERIES) do
    result.series[index] = series_of(found[index])
  end
  result.series_left_out = #found > MAX_SERIES and #found - MAX_SERIES or nil
  return result
end

agent.tool({
  name = "prometheus_query",
  description = "Run a PromQL query. Gives current values, or with `minutes` their course until now (UTC).",
  parameters = {
    query = { type = "string", description = 'Such as sum by (job) (rate(http_requests_total{code="500"}[5m]))' },
    minutes = { type = "integer", minimum = 1, maximum = 10080, description = "How far to look back" },
  },
  required = { "query" },
  read_only = true,
  run = query,
})
