-- 1 if the record is as Berm wrote it, and every index has it. Else 0.
local function intact(stored, record, expiry, activity, ids, id)
  local json = redis.pcall('GET', record)
  return type(json) == 'string'
    and string.sub(stored, -40) == redis.sha1hex(json)
    and redis.call('ZSCORE', expiry, id)
    and redis.call('ZSCORE', activity, id)
    and redis.call('SISMEMBER', ids, id)
    or 0
end
