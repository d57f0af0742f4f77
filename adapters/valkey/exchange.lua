-- Adds one node's report to the fleet's counters, and returns how they stand.
-- Numbers travel as little-endian doubles, in the order of wire.go.
--
-- KEYS[1] maps each node to {when it was last heard, its parked pops}.
-- KEYS[2] maps each tenant to {requests, messages, month's end, published, parked
-- pops by node}, where a bucket is {tokens, when they were counted}, or {}.
local nodes_key, tenants_key = KEYS[1], KEYS[2]
local me, report, node_life, key_life = ARGV[1], ARGV[2], tonumber(ARGV[3]), ARGV[4]

local time = redis.call('TIME')
local now = time[1] + time[2] / 1e6
local my_parked, at = struct.unpack('<d', report)

local live, nodes, rank, stranger, parked_elsewhere = {}, 1, 0, 1, 0
local known = redis.call('HGETALL', nodes_key)
for i = 1, #known, 2 do
  local node, state = known[i], cmsgpack.unpack(known[i + 1])
  if math.abs(now - state[1]) > node_life then
    redis.call('HDEL', nodes_key, node)
  elseif node == me then
    stranger = 0
  else
    live[node], nodes, parked_elsewhere = true, nodes + 1, parked_elsewhere + state[2]
    if node < me then rank = rank + 1 end
  end
end
redis.call('HSET', nodes_key, me, cmsgpack.pack({now, my_parked}))

-- draw reads a bucket's spending from the report, applies it, and returns the tokens left.
local function draw(bucket)
  local rate, burst, spent, refilled, left
  rate, burst, spent, refilled, left, at = struct.unpack('<ddddd', report, at)
  if rate == 0 then return 0 end
  if bucket[1] then
    left = math.min(bucket[1] + rate * math.max(0, now - bucket[2]), burst + refilled) - spent
  end
  bucket[1], bucket[2] = math.min(left, burst), now
  return bucket[1]
end

local answer = {struct.pack('<dddd', nodes, rank, stranger, parked_elsewhere)}
while at <= #report do
  local tenant, month, published, before, restore, parked
  tenant, month, published, before, restore, parked, at = struct.unpack('<sddddd', report, at)
  local stored = redis.call('HGET', tenants_key, tenant)
  local state = stored and cmsgpack.unpack(stored) or {{}, {}, 0, 0, {}}
  local requests = draw(state[1])
  local messages = draw(state[2])

  if month > state[3] then state[3], state[4] = month, before end
  if month == state[3] then
    -- Not always: a count also falls, when the broker stores less than was sent.
    if restore + stranger > 0 then state[4] = math.max(state[4], before) end
    state[4] = state[4] + published
    published = state[4]
  else -- The node is still in last month.
    published = before + published
  end

  local elsewhere = 0
  for node, count in pairs(state[5]) do
    if live[node] then elsewhere = elsewhere + count else state[5][node] = nil end
  end
  if parked > 0 then state[5][me] = parked end

  redis.call('HSET', tenants_key, tenant, cmsgpack.pack(state))
  answer[#answer + 1] = struct.pack('<dddd', requests, messages, published, elsewhere)
end

redis.call('EXPIRE', nodes_key, key_life)
redis.call('EXPIRE', tenants_key, key_life)
return table.concat(answer)
