id: 00000002-1111-4111-8111-111111111111
cwd: /home/dev/work/other
git_root: /home/dev/work/other
branch: main
client_name: github/cli
name: Work until the limit
user_named: false
summary_count: 0
fork_count: 0
created_at: 2026-12-27T12:01:08.520Z
updated_at: 2026-12-27T12:01:09.549Z
