id: 00000003-1111-4111-8111-111111111111
cwd: /home/dev/work/other
git_root: /home/dev/work/other
branch: main
client_name: github/cli
name: |-
  Try it
  @write /home/dev/work/other/a x
  @shell touch b
  @fail 401
user_named: false
summary_count: 0
fork_count: 0
created_at: 2026-12-27T12:01:16.151Z
updated_at: 2026-12-27T12:01:17.566Z
