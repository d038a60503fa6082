-- Tools with which the agent queries and charts Prometheus, or anything that speaks its HTTP API. The incident bot
-- draws its charts through this file too. It does nothing until moonbus.toml has:
--
--   [handlers.prometheus]
--   url = "http://prometheus.internal:9090"
--   token = "${PROMETHEUS_TOKEN}"             # if it needs one
--
--   [http]
--   allow = ["prometheus.internal:9090"]
local agent, config, http, slack = require("agent"), require("config"), require("http"), require("slack")

local settings = config.get("prometheus")
if not settings then
  return
end
assert(type(settings.url) == "string", "[handlers.prometheus] needs a url")

local prometheus = {}

local MAX_SERIES, POINTS = 20, 20 -- for the model
local CHART_SERIES, CHART_POINTS = 10, 120
local CHART_BYTES = 300000 -- of an answer, which the journal keeps until the run ends
local CHART_CANDIDATES = 30 -- asked for when all series are more than that

local function fetch(path, query, url, max_bytes)
  query.timeout = "20s"
  local headers = { authorization = settings.token and "Bearer " .. settings.token }
  local address = (url or settings.url):gsub("/+$", "") .. "/api/v1/" .. path
  local response, err, code = http.get(address, { query = query, headers = headers, max_bytes = max_bytes })
  if not response then
    return nil, code == "too_large" and "the result is too large; aggregate it, or use topk()" or err, code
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

--- The series over a span, and whether those are all. If all are too many, Prometheus picks the highest or lowest.
local function course_of(promql, span, options)
  local function ask(expression)
    local terms = { query = expression, start = span.from, ["end"] = span.to, step = span.step }
    return fetch("query_range", terms, options.url, CHART_BYTES)
  end
  local answer, err, code = ask(promql)
  if code == "too_large" then -- the line breaks end any comment
    local latest = ("last_over_time((%s\n)[%ds:%ds] @ end())"):format(promql, span.to - span.from, span.step)
    local pick = options.lowest and "bottomk" or "topk"
    answer, err = ask(("(%s\n) and %s(%d, %s)"):format(promql, pick, CHART_CANDIDATES, latest))
  end
  return answer and answer.data.result, err, code == nil
end

local function agrees(labels, wanted)
  for name, value in pairs(labels) do
    if wanted[name] and wanted[name] ~= value then
      return false
    end
  end
  return true
end

--- Those that no label of `options.labels` rules out, or else all; by their latest value.
local function chosen(found, options)
  local all, agreeing = {}, {}
  for _, each in ipairs(found) do
    local points = each.values or {}
    local latest = points[1] and tonumber((points[#points][2]:gsub("Inf", "1e999")))
    local series = { labels = each.metric, points = points }
    series.rank = latest and (options.lowest and latest or -latest) or math.huge
    table.insert(all, series)
    if agrees(each.metric, options.labels or {}) then
      table.insert(agreeing, series)
    end
  end
  local ranked = agreeing[1] and agreeing or all
  table.sort(ranked, function(one, other)
    return one.rank < other.rank
  end)
  return { table.unpack(ranked, 1, math.min(#ranked, CHART_SERIES)) }
end

--- By the labels in which it differs from the others, or by all if it is alone.
local function name_of(series, shown)
  local parts = {}
  for name, value in pairs(series.labels) do
    local differs = #shown == 1
    for _, other in ipairs(shown) do
      differs = differs or other.labels[name] ~= value
    end
    if differs then
      table.insert(parts, name == "__name__" and value or name .. "=" .. value)
    end
  end
  return table.concat(parts, ", ")
end

--- Posts a chart of a query in the target's thread. Returns what it shows, or nil and why there is none.
--- docs/charts.md lists the options.
function prometheus.chart(target, promql, options)
  options = options or {}
  local seconds = math.floor((options.minutes or 60) * 60)
  local span = { from = os.time() - seconds, to = os.time(), step = math.max(seconds // CHART_POINTS, 1) }
  local found, err, is_all = course_of(promql, span, options)
  if not found then
    return nil, err
  elseif #found == 0 then
    return nil, ("Prometheus has no data for it in the last %d minutes"):format(seconds // 60)
  end
  local shown, lines = chosen(found, options), {}
  for index, series in ipairs(shown) do
    lines[index] = { label = name_of(series, shown), points = series.points }
  end
  local host = (options.url or settings.url):gsub("^%a+://", ""):gsub("^[^/]*@", ""):match("^[^/?]*")
  local share = is_all and #shown == #found and #shown or #shown .. " of " .. (is_all and #found or "many")
  local about = ("%s series from %s"):format(share, host)
  local file, problem = slack.chart(target, {
    title = options.title or promql,
    note = options.title and ("%s (%s)"):format(promql, about) or about,
    series = lines,
    threshold = options.threshold,
    mark = options.mark,
    from = span.from,
    to = span.to,
    step = span.step,
  })
  return file and about, problem
end

local QUERY = { type = "string", description = 'Such as sum by (job) (rate(http_requests_total{code="500"}[5m]))' }
local MINUTES = { type = "integer", minimum = 1, maximum = 10080, description = "How far to look back" }

agent.tool({
  name = "prometheus_query",
  description = "Run a PromQL query. Gives current values, or with `minutes` their course until now (UTC).",
  parameters = { query = QUERY, minutes = MINUTES },
  required = { "query" },
  read_only = true,
  run = query,
})

agent.tool({
  name = "prometheus_chart",
  description = "Post a chart of a PromQL query in this thread, by default of the last hour. You do not see it.",
  parameters = { query = QUERY, minutes = MINUTES, title = { type = "string" }, threshold = { type = "number" } },
  required = { "query" },
  timeout = 180,
  run = function(args, call)
    if not call.channel then
      return nil, "there is no Slack thread to post a chart in"
    end
    -- Not `args` itself: the model must not choose the `url`.
    local options = { minutes = args.minutes, title = args.title, threshold = args.threshold }
    local about, err = prometheus.chart(call.event, args.query, options)
    return about and "Posted a chart of " .. about .. ".", err
  end,
})

return prometheus
