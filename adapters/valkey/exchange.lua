-- Adds one node's report to the fleet's counters, and returns how they stand.
-- Numbers travel as little-endian doubles, in the order of wire.go.
--
-- KEYS[1] maps each node to {when it was last heard, its parked pops}.
-- KEYS[2] maps each tenant to {requests, messages, month, parked pops by node},
-- where a bucket is {tokens, when they were counted}, or {}. It maps '' to the epoch.
-- KEYS[3] is this node's receipt: {its last report, its last with tenants, that one's epoch}.
local nodes_key, tenants_key, receipt_key = KEYS[1], KEYS[2], KEYS[3]
local me, report, node_life, key_life = ARGV[1], ARGV[2], tonumber(ARGV[3]), ARGV[4]

local function unpacked(stored, default) return stored and cmsgpack.unpack(stored) or default end

local time = redis.call('TIME')
local now = time[1] + time[2] / 1e6
local sequence, answered, my_epoch, my_parked, at = struct.unpack('<dddd', report)

local receipt = unpacked(redis.call('GET', receipt_key), {0, 0, 0})
if sequence <= receipt[1] then return redis.error_reply('ERR the report was overtaken') end

-- Valkey can come back empty, from a snapshot, or as a replica that was behind.
local epoch = unpacked(redis.call('HGET', tenants_key, ''), 0)
if epoch == 0 or my_epoch > epoch or (my_epoch == epoch and receipt[1] < answered) then
  epoch = math.max(math.floor(now * 1e3), epoch + 1, my_epoch + 1)
  redis.call('HSET', tenants_key, '', cmsgpack.pack(epoch))
end
redis.call('SET', receipt_key, cmsgpack.pack(at <= #report and {sequence, sequence, epoch} or {sequence, receipt[2], receipt[3]}), 'EX', key_life)

local live, nodes, rank, stranger, parked_elsewhere = {}, 1, 0, 1, 0
local known = redis.call('HGETALL', nodes_key)
for i = 1, #known, 2 do
  local node, state = known[i], cmsgpack.unpack(known[i + 1])
  if math.abs(now - state[1]) > node_life then
    redis.call('HDEL', nodes_key, node)
  elseif node == me then
    if my_epoch == epoch then stranger = 0 end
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

-- publish reads the month's spending from the report, applies it, and returns the count and its base.
--
-- The count is what was added in this epoch, on top of the larger of two bases:
-- the most that any node heard before, and what stored usage shows to be missing.
-- Each only takes maxima and sums, so the order of reports does not matter.
local function publish(state)
  local month_end, published, late, before, base, heard_in, stored
  month_end, published, late, before, base, heard_in, stored, at = struct.unpack('<ddddddd', report, at)
  local its_end, its_epoch, heard, missing, added = unpack(state[3])
  if month_end < its_end then return before + published, base end -- The node is still in last month.
  if month_end > its_end then
    heard, missing, added = 0, 0, 0
  elseif its_epoch ~= epoch then
    heard, missing, added = heard + added, missing + added, 0
  end

  missing = math.max(missing, stored - added)
  if heard_in ~= epoch then
    heard, missing = math.max(heard, before), missing - published
  elseif late > 0 then
    heard, missing = math.max(heard, base), missing - published
  end
  added = added + published
  state[3], base = {month_end, epoch, heard, missing, added}, math.max(heard, missing)
  return math.max(0, base + added), base
end

local answer = {struct.pack('<ddddddd', nodes, rank, stranger, parked_elsewhere, epoch, receipt[2], receipt[3])}
while at <= #report do
  local tenant, parked
  tenant, at = struct.unpack('<s', report, at)
  local state = unpacked(redis.call('HGET', tenants_key, tenant)) or {{}, {}, {0}, {}}
  local requests = draw(state[1])
  local messages = draw(state[2])
  local published, base = publish(state)
  parked, at = struct.unpack('<d', report, at)

  local elsewhere = 0
  for node, count in pairs(state[4]) do
    if live[node] then elsewhere = elsewhere + count else state[4][node] = nil end
  end
  if parked > 0 then state[4][me] = parked end

  redis.call('HSET', tenants_key, tenant, cmsgpack.pack(state))
  answer[#answer + 1] = struct.pack('<ddddd', requests, messages, published, base, elsewhere)
end

redis.call('EXPIRE', nodes_key, key_life)
redis.call('EXPIRE', tenants_key, key_life)
return table.concat(answer)
