-- The `table` library. Its C loops trust any length that they are told, so here they get short pieces.
local ascending, expect_table = require("order").ascending, require("shapes").expect_table

local concat, move, unpack, metatable_of = table.concat, table.move, table.unpack, debug.getmetatable

local tables = { pack = table.pack }

local PIECE = 1000
local MAX_UNPACK = 100000

local function whole(name, value)
  return math.tointeger(value)
    or error("bad argument to '" .. name .. "' (whole number expected, got " .. type(value) .. ")")
end

function tables.move(source, first, last, to, target)
  first, last, to = whole("move", first), whole("move", last), whole("move", to)
  if last < first or math.ult(last - first, PIECE) then
    return move(source, first, last, to, target)
  elseif last - first < 0 or to > math.maxinteger - (last - first) then
    error("bad argument to 'move' (too many elements to move)")
  end
  local span = last - first
  local from, stop, step = 0, span, PIECE
  if to > first and to <= last then -- the ranges overlap, so the far end goes first
    from, stop, step = span - span % PIECE, 0, -PIECE
  end
  for offset = from, stop, step do
    move(source, first + offset, first + offset + math.min(PIECE - 1, span - offset), to + offset, target)
  end
  return target or source
end

function tables.insert(list, ...)
  expect_table("insert", list)
  local count, length = select("#", ...), whole("insert", #list)
  if count == 1 then
    list[length + 1] = ...
    return
  elseif count ~= 2 then
    error("wrong number of arguments to 'insert'")
  end
  local position, value = ...
  position = whole("insert", position)
  if position < 1 or position - 1 > length then
    error("bad argument #2 to 'insert' (position out of bounds)")
  end
  tables.move(list, position, length, position + 1)
  list[position] = value
end

function tables.remove(list, position)
  expect_table("remove", list)
  local length = whole("remove", #list)
  position = whole("remove", position or length)
  if position ~= length and (position < 1 or position - 1 > length) then
    error("bad argument #2 to 'remove' (position out of bounds)")
  end
  local value = list[position]
  if position < length then
    tables.move(list, position + 1, length, position)
    position = length
  end
  list[position] = nil
  return value
end

function tables.concat(list, separator, first, last)
  expect_table("concat", list)
  first, last = whole("concat", first or 1), whole("concat", last or #list)
  if last < first or math.ult(last - first, PIECE) then
    return concat(list, separator, first, last)
  end
  local pieces = {}
  for from = first, last, PIECE do
    pieces[#pieces + 1] = concat(list, separator, from, math.ult(last - from, PIECE) and last or from + PIECE - 1)
  end
  return concat(pieces, separator)
end

function tables.unpack(list, first, last)
  expect_table("unpack", list)
  first, last = whole("unpack", first or 1), whole("unpack", last or #list)
  if last >= first and not math.ult(last - first, MAX_UNPACK) then
    error("too many results to unpack")
  elseif metatable_of(list) and last - first >= PIECE then
    return unpack(tables.move(list, first, last, 1, {}), 1, last - first + 1)
  end
  return unpack(list, first, last)
end

local function merge(from, to, first, middle, last, less)
  local left, right = first, middle + 1
  for index = first, last do
    if left <= middle and (right > last or not less(from[right], from[left])) then
      to[index], left = from[left], left + 1
    else
      to[index], right = from[right], right + 1
    end
  end
end

--- A merge sort: ties keep their order, where Lua's own sort picks pivots by the clock.
function tables.sort(list, less)
  expect_table("sort", list)
  if less ~= nil and type(less) ~= "function" then
    error("bad argument #2 to 'sort' (function expected, got " .. type(less) .. ")")
  end
  local length = whole("sort", #list)
  local from, to, width = tables.move(list, 1, length, 1, {}), {}, 1
  while width < length do
    for first = 1, length, 2 * width do
      local middle, last = math.min(first + width - 1, length), math.min(first + 2 * width - 1, length)
      merge(from, to, first, middle, last, less or ascending)
    end
    from, to, width = to, from, 2 * width
  end
  tables.move(from, 1, length, 1, list)
end

return tables
