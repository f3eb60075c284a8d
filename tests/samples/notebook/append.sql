INSERT INTO notes VALUES (:session, strftime('%FT%TZ', :ms / 1000, 'unixepoch'), '{"answered": "There is more"}');
UPDATE chats SET revision = revision + 1 WHERE id = :session;
