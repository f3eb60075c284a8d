INSERT INTO notes VALUES (:session, strftime('%FT%TZ', :ms / 1000, 'unixepoch'), '{"asked": "And now?"}');
UPDATE chats SET revision = revision + 1 WHERE id = :session;
