sums: {dataset: sums.jsonl, grader: {type: match}}
many: {dataset: many.jsonl, grader: {type: exact}}
judged: {dataset: sums.jsonl, grader: &right {type: judge, spec: right, model: "py:shop.judge"}}
named:
  dataset: sums.jsonl
  graders: &named
    quality: {type: judge, spec: stars, model: "py:shop.judge"}
    exact: {type: exact}
named-clusters: {dataset: other.jsonl, cluster: group, graders: *named}
function: {dataset: sums.jsonl, grader: {type: python, function: shop.short}}
rubric: {dataset: sums.jsonl, grader: {type: judge, spec: criteria, model: "py:shop.judge"}}
cascade:
  dataset: other.jsonl
  cluster: group
  grader: {type: cascade, rule: {type: exact}, judge: *right, audit: 0.5}
panel:
  dataset: other.jsonl
  grader: {type: judge, spec: right, panel: ["py:shop.judge", "py:shop.sloppy", "py:shop.vague"]}
swap: {dataset: other.jsonl, grader: {type: judge, spec: better, model: "py:shop.judge"}}
stored: {dataset: stored.jsonl, grader: {type: fuzzy_match}}
variants:
  dataset: other.jsonl
  grader: {type: match}
  variants: {plain: {}, topical: {system: "This is about {topic}."}}
