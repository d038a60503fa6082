-- An alert's PromQL expression: where it is, and what of it is the threshold.
local text = require("text")

local expression = {}

local MAX_BYTES = 8000
local MIRRORED = { [">"] = "<", [">="] = "<=", ["<"] = ">", ["<="] = ">=", ["=="] = "==", ["!="] = "!=" }
local JOINING = { "and", "or", "unless" } -- the only operators that bind less tightly than a comparison

--- From the link that Prometheus and Thanos give an alert. Nothing else of that link is used.
function expression.in_link(url)
  local encoded = url and url:match("[?&]g0%.expr=([^&#]+)")
  local decoded = encoded and #encoded <= 3 * MAX_BYTES and encoded:gsub("%+", " "):gsub("%%(%x%x)", function(hex)
    return string.char(tonumber(hex, 16))
  end)
  return decoded and #decoded <= MAX_BYTES and text.trim(decoded) or nil
end

--- As long as `promql`, with "_" in place of strings and of all that is between brackets. Nil if it is malformed,
--- or has a comment.
local function top_level(promql)
  local kept, depth, quote, is_escaped = {}, 0, nil, false
  for character in promql:gmatch(".") do
    local is_hidden = depth > 0 or quote ~= nil
    if quote then
      quote = (is_escaped or character ~= quote) and quote or nil
      is_escaped = not is_escaped and character == "\\" and quote ~= "`"
    elseif character == "#" then
      return nil
    elseif character:find("[\"'`]") then
      quote = character
    elseif character:find("[({[]") then
      depth = depth + 1
    elseif character:find("[]})]") then
      depth = depth - 1
      is_hidden = depth > 0
    end
    table.insert(kept, is_hidden and "_" or character)
  end
  return depth == 0 and not quote and table.concat(kept) or nil
end

local function without_parentheses(promql)
  local outline = top_level(promql)
  if outline and outline:find("^%s*%(_*%)%s*$") then
    return promql:match("^%s*%((.*)%)%s*$")
  end
  return promql
end

--- The value of a number, or of a product such as `(14.4 * 0.001)`.
local function constant(promql)
  local value = 1.0
  for operator, factor in ("*" .. without_parentheses(promql)):gmatch("([*/])([^*/]*)") do
    local number = not factor:find("^%s*[+-]?0%d") and tonumber(factor) -- PromQL reads 010 as octal
    if not number then
      return nil
    end
    value = operator == "*" and value * number or value / number
  end
  return math.abs(value) < math.huge and value or nil
end

--- `x > 0.05` has values only once it fires. If that is all there is to it, returns `x`, the threshold, and whether
--- low values are the bad ones. Anything else is returned whole.
function expression.split(promql)
  local inner = without_parentheses(promql)
  local outline = (top_level(inner) or ""):lower()
  for _, word in ipairs(JOINING) do
    if outline:find("%f[%w_:]" .. word .. "%f[^%w_:]") then
      return promql
    end
  end
  local before, operator, after = outline:match("^[^<>=!]+()([<>=!]=?)()[^<>=!]+$")
  if not MIRRORED[operator] or outline:find("^%s*bool%f[^%w_:]", after) then
    return promql
  end
  local series, threshold = inner:sub(1, before - 1), constant(inner:sub(after))
  if not threshold then
    series, threshold, operator = inner:sub(after), constant(series), MIRRORED[operator]
  end
  if not threshold then
    return promql
  end
  local is_low = operator:find("<") or operator == (threshold <= 0 and "==" or "!=") -- `up == 0`, `up != 1`
  return text.trim(series), threshold, is_low and true or false
end

return expression
