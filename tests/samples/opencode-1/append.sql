INSERT INTO message VALUES ('msg_' || :ms, :session, :ms, :ms, json_object('role', 'user', 'time', json_object('created', :ms)));
INSERT INTO part VALUES ('prt_' || :ms, 'msg_' || :ms, :session, :ms, :ms, '{"type":"text","text":"And now?"}');
UPDATE event_sequence SET seq = seq + 2 WHERE aggregate_id = :session;
