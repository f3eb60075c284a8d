UPDATE event_sequence SET seq = seq + 2 WHERE aggregate_id = :session;
INSERT INTO session_message SELECT 'msg_' || :ms, :session, 'user', seq, :ms, :ms, json_object('time', json_object('created', :ms), 'text', 'And now?') FROM event_sequence WHERE aggregate_id = :session;
