-- Points errors at the author's line, however deep in our code they were raised.
local find, match, sub, getinfo = string.find, string.match, string.sub, debug.getinfo

local blame = {}

local MAX_FRAMES, MAX_SHOWN = 250, 20

-- Authors' files are loaded as "@name", ours as "=[moonbus] name".
local function is_authors(frame)
  return sub(frame.source, 1, 1) == "@"
end

--- The file and line of the innermost frame that an author wrote, if there is one.
function blame.place(thread)
  thread = thread or coroutine.running()
  for level = 0, MAX_FRAMES do
    local frame = getinfo(thread, level, "Sl")
    if not frame then
      return
    elseif is_authors(frame) then
      return sub(frame.source, 2), frame.currentline
    end
  end
end

--- "file:line" of `blame.place`, or else of where the author's function `fn` starts.
function blame.where(thread, fn)
  local file, line = blame.place(thread)
  local definition = not file and fn and getinfo(fn, "S")
  if definition and is_authors(definition) then
    file, line = sub(definition.source, 2), math.max(definition.linedefined, 1)
  end
  return file and file .. ":" .. line
end

--- The message without a position inside our code, and whether it had one.
function blame.strip(message)
  local rest = match(message, "^%[moonbus%] [%w_.]+:%d+: ()")
  if not rest then
    return message, false
  end
  -- Lua calls a function by the name of the variable that held it, which means nothing to the author.
  return (string.gsub(sub(message, rest), "^(bad argument #%d+) to 'fn'", "%1")), true
end

function blame.has_position(message)
  local start = sub(message, 1, 300)
  return find(start, "^[^\n]-%.[Ll][Uu][Aa]:%d+: ") or find(start, "^[^%s:]+:%d+: ")
end

--- A message handler: moves an error from our line to the author's.
function blame.relocate(problem)
  if type(problem) ~= "string" then
    return problem
  end
  local message, ours = blame.strip(problem)
  local where = ours and blame.where()
  return where and where .. ": " .. message or message
end

--- The author's frames, innermost first.
function blame.traceback(thread)
  local lines = { "stack traceback:" }
  for level = 0, MAX_FRAMES do
    local frame = getinfo(thread, level, "Sln")
    if not frame then
      break
    elseif #lines > MAX_SHOWN then
      lines[#lines + 1] = "..."
      break
    elseif is_authors(frame) then
      local named = frame.name and getinfo(thread, level + 1, "S")
      local what = frame.what == "main" and "the file's top level"
        or named and is_authors(named) and "function '" .. frame.name .. "'"
        or "the function at line " .. frame.linedefined
      lines[#lines + 1] = sub(frame.source, 2) .. ":" .. frame.currentline .. ": in " .. what
    end
  end
  return table.concat(lines, "\n\t")
end

return blame
