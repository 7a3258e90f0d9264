plugin: plugin.wasm
match:
  matchLabels: {schedule: office-hours}
settings:
  timeZone: Europe/Berlin
  periods:
  - {days: Mon, from: 8, to: 11, size: 40}
  - {days: [Mon, Tue, Wed, Thu, Fri], from: 8, to: 18, size: 20}
