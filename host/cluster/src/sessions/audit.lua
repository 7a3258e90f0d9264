-- Returns the next cursor and one page of entries, so that no audit holds the store up for long.
local expiry, activity, ids, entries = unpack(KEYS)
local cursor, prefix = unpack(ARGV)

local next_cursor, fields = unpack(redis.call('HSCAN', entries, cursor, 'COUNT', 500))
local page = {}
for i = 1, #fields, 2 do
  local id, stored = fields[i], fields[i + 1]
  page[#page + 1] = {id, stored, intact(stored, prefix .. id, expiry, activity, ids, id)}
end
return {next_cursor, page}
