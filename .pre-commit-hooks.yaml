- id: check-skills
  name: check agent skills
  description: Find skills that an agent would skip or misread, and router lines that point nowhere.
  entry: optimize-description check
  language: python
  files: '(^|/)((?i:SKILL\.md)|AGENTS\.md|CLAUDE\.md|\.claude/agents/(?!README\.md).+\.md)$'
  require_serial: true
