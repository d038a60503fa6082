-- Repairs text. Cutting a string by bytes is common, and Python and JSON take only valid UTF-8.
local length, sub, find = utf8.len, string.sub, string.find

local utf = {}

--- The text with U+FFFD in place of each broken character.
function utf.mend(text)
  local valid, broken = length(text)
  if valid then
    return text
  end
  local parts, from = {}, 1
  while broken do
    parts[#parts + 1] = sub(text, from, broken - 1) .. "\u{FFFD}"
    from = select(2, find(text, "^.[\x80-\xBF]?[\x80-\xBF]?", broken)) + 1
    broken = select(2, length(text, from))
  end
  parts[#parts + 1] = sub(text, from)
  return table.concat(parts)
end

return utf
