id: 00000001-1111-4111-8111-111111111111
cwd: /home/dev/work/my-app
git_root: /home/dev/work/my-app
branch: main
client_name: github/cli
name: 'Parser: commas'
user_named: true
summary_count: 1
fork_count: 0
created_at: 2026-12-27T12:00:47.339Z
updated_at: 2026-12-27T12:01:01.891Z
