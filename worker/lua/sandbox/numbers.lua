-- The `math` library. Each task draws from its own generator, seeded by its place in the journal.
local limits = require("limits")

local numbers = {}
for name, value in pairs(math) do
  numbers[name] = value
end

numbers.max, numbers.min = limits.weighing(math.max), limits.weighing(math.min)

--- FNV-1a.
local function hash(text)
  local state = 0xcbf29ce484222325
  for index = 1, #text do
    state = (state ~ string.byte(text, index)) * 0x100000001b3
  end
  return state
end

--- SplitMix64.
local function draw()
  local task = limits.task
  local bits = (task.random or hash(task.seed)) + 0x9e3779b97f4a7c15
  task.random = bits
  bits = (bits ~ bits >> 30) * 0xbf58476d1ce4e5b9
  bits = (bits ~ bits >> 27) * 0x94d049bb133111eb
  return bits ~ bits >> 31
end

local function whole(value)
  return math.tointeger(value) or error("bad argument to 'random' (number has no integer representation)")
end

function numbers.random(low, high)
  if low == nil then
    return (draw() >> 11) * 2.0 ^ -53
  elseif low == 0 and high == nil then
    return draw()
  elseif high == nil then
    low, high = 1, low
  end
  low, high = whole(low), whole(high)
  if low > high then
    error("bad argument to 'random' (interval is empty)")
  end
  local span, mask = high - low, 0
  while math.ult(mask, span) do
    mask = mask << 1 | 1
  end
  local offset
  repeat
    offset = draw() & mask
  until not math.ult(span, offset)
  return low + offset
end

function numbers.randomseed(seed)
  if type(seed) == "number" then
    limits.task.random = hash(tostring(seed))
  end
end

return numbers
