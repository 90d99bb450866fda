// The parts of the API's answers that the console reads. `/openapi.json` has them in full.

/**
 * @typedef {string | number | boolean | null} Scalar
 * @typedef {Record<string, Scalar | Scalar[]>} Row
 * @typedef {Record<string, unknown>} Filter
 * @typedef {string | LongMetric} Metric
 * @typedef {{name: string, gt?: Scalar, gte?: Scalar, lt?: Scalar, lte?: Scalar}} NamedRange
 * @typedef {{attribute: string, fn?: string | null, width?: Scalar, ranges?: NamedRange[] | null, as?: string | null}} LongBy
 * @typedef {string | LongBy} By
 * @typedef {Record<string, Scalar>} GroupRow
 * @typedef {{total: number, rows: GroupRow[], others?: GroupRow}} GroupAnswer
 * @typedef {string | {attribute: string, order?: string | null}} Sort
 * @typedef {{value: Scalar, count: string}} FacetValue
 * @typedef {"read" | "edit" | "operate" | "admin"} Ability
 * @typedef {{name: string, claims: string[]}} Role
 * @typedef {{can: Ability, name: string, auth: boolean, version: string, roles: Role[]}} Session
 * @typedef {"number" | "money" | "percent" | "code"} Format
 * @typedef {{name: string, type: string, format: Format | null}} AnswerColumn
 * @typedef {{role: string, dataset: string, reverse?: string | null}} Relation
 * @typedef {{name: string, state: string, ms: number}} Step
 * @typedef {{code: string, message: string, path?: (string | number)[], line?: number}} Failure
 * @typedef {{name: string, readable: boolean}} Source One that is not readable only takes uploads.
 * @typedef {{reason: Failure, decided_by: string | null, decided_at: string | null}} Hold
 */

/**
 * It has one of `fn`, `expr` and `of`.
 * @typedef {object} LongMetric
 * @property {string | null} [fn]
 * @property {string | null} [attribute]
 * @property {string | null} [expr]
 * @property {Metric | null} [of]
 * @property {string | null} [show]
 * @property {string | null} [time]
 * @property {string | null} [period]
 * @property {Filter | null} [filter]
 * @property {string | null} [as]
 */

/**
 * @typedef {object} Presentation
 * @property {string} [label]
 * @property {Format} [format]
 * @property {number} [decimals]
 * @property {string} [currency]
 * @property {string} [currency_attribute]
 * @property {boolean} [listed]
 * @property {string} [description]
 * @property {string[]} [values] These sort first, in this order.
 *
 * @typedef {Presentation & {name: string, expr: string, type: string | null, condition?: string, error?: string}} Defined A computed attribute or a measure.
 */

/**
 * What the console adds to an attribute.
 * @typedef {object} Standing
 * @property {boolean} [related] Whether a lookup or a relation leads to it.
 * @property {boolean} [derived] Whether the server computes it or follows a relation for it, which it may refuse to do.
 * @property {string} [timezone] That of the dataset that is queried.
 *
 * @typedef {{name: string, type: string, multi: boolean, search: boolean} & Presentation & Standing} Attribute
 */

/**
 * @typedef {object} Answer
 * @property {string} generation
 * @property {number} total
 * @property {Row[]} rows
 * @property {Record<string, {total: number, values: FacetValue[]}>} facets
 * @property {Record<string, Scalar>} metrics
 * @property {Record<string, GroupAnswer>} groups
 * @property {{rows: AnswerColumn[], metrics: AnswerColumn[], groups: Record<string, AnswerColumn[]>}} columns
 * @property {string} [did_you_mean]
 * @property {boolean} [restricted]
 */

/**
 * @typedef {object} Generation
 * @property {string} name
 * @property {number} job
 * @property {"live" | "kept" | "held"} status
 * @property {number} rows
 * @property {number} bytes
 * @property {string | null} swapped_at
 * @property {boolean} backed_up
 */

/**
 * @typedef {object} Toggles
 * @property {boolean} enabled
 * @property {boolean} global
 * @property {boolean} listed
 * @property {boolean | null} online
 * @property {boolean} cache
 * @property {number} keep
 */

/**
 * The optional members are for those who operate it.
 * @typedef {object} Dataset
 * @property {string} key
 * @property {string} title
 * @property {string} timezone
 * @property {number} fiscal_year_start
 * @property {"live" | "empty" | "offline" | "damaged" | "misconfigured"} state
 * @property {Failure | null} error
 * @property {string | null} outdated
 * @property {boolean} online
 * @property {string | null} generation
 * @property {number} rows
 * @property {string | null} swapped_at
 * @property {{progress: number | null} | null} loading
 * @property {Attribute[]} attributes
 * @property {string[]} key_attributes
 * @property {{default: string, all: string[]} | null} languages
 * @property {boolean} dimension
 * @property {boolean} soft_deletes
 * @property {{role: string, dataset: string, attributes: Attribute[]}[]} lookups
 * @property {Defined[]} computed
 * @property {Defined[]} measures
 * @property {Relation[]} relations
 * @property {Relation[]} reverse_relations
 * @property {Generation[]} generations
 * @property {boolean} [has_source]
 * @property {boolean} [takes_pushes]
 * @property {Source[]} [sources]
 * @property {string[]} [controllers]
 * @property {Toggles} [toggles]
 * @property {{indexes: number, backups: number}} [disk]
 * @property {string} [engine]
 */

/**
 * The list of dashboards has null where a file leaves a member out.
 * @typedef {object} Tile
 * @property {"figure" | "chart" | "facet" | "table" | "pivot"} type
 * @property {string | null} [title]
 * @property {string | null} [dataset]
 * @property {string | null} [tab]
 * @property {Filter | null} [filter]
 * @property {string[] | null} [ignore]
 * @property {number | null} [width]
 * @property {Metric | null} [metric]
 * @property {{time: string, period: string} | null} [compare]
 * @property {number | string | null} [warn_above] Text if it has many digits, as `get` reads it.
 * @property {number | string | null} [warn_below]
 * @property {By | null} [by]
 * @property {"bar" | "line" | "area" | null} [chart]
 * @property {Metric[] | null} [metrics]
 * @property {By | null} [series]
 * @property {boolean | null} [stack]
 * @property {boolean | null} [others]
 * @property {By[] | null} [drill]
 * @property {By[] | null} [rows]
 * @property {By[] | null} [columns]
 * @property {string | null} [attribute]
 * @property {string[] | null} [select]
 * @property {string | null} [link]
 * @property {Sort[] | null} [sort]
 * @property {number | null} [limit]
 */

/**
 * @typedef {object} DashboardFile
 * @property {string | null} [title]
 * @property {string} dataset
 * @property {Filter | null} [filter]
 * @property {string[]} [refinements]
 * @property {Tile[]} [tiles]
 *
 * @typedef {DashboardFile & {key: string, editable: boolean}} Dashboard
 */

/**
 * @typedef {object} SourceQuery
 * @property {string} [source]
 * @property {string} operation
 * @property {number | null} rule
 * @property {string} sql
 * @property {string | null} identifier
 * @property {string | null} language
 * @property {number} ms
 * @property {number} rows
 * @property {number | null} matched
 */

/**
 * What a job did to one dataset.
 * @typedef {object} Load
 * @property {string} dataset
 * @property {string} type
 * @property {string | null} generation
 * @property {string | null} previous_generation
 * @property {Record<"read" | "inserted" | "updated" | "unchanged" | "deleted" | "rejected", number>} rows
 * @property {number | null} rows_before
 * @property {number | null} rows_after
 * @property {{source?: string, identifier: string, state: string, rows: number}[]} identifiers
 * @property {SourceQuery[]} queries
 * @property {{source: string, line: number, column: string | null, value: string | null, message: string}[]} rejected
 * @property {Failure} [failure] Of an optional step, which the plan went on without.
 */

/**
 * @typedef {object} JobRecord
 * @property {number} id
 * @property {string} [plan]
 * @property {Load[]} [loads]
 * @property {Load[]} [also]
 * @property {string} mode
 * @property {"queued" | "running" | "held" | "succeeded" | "failed" | "cancelled"} state
 * @property {number | null} progress
 * @property {Step[]} steps
 * @property {boolean} resumable
 * @property {boolean} keeps_upload
 * @property {string[]} warnings
 * @property {string} submitted_by
 * @property {string} submitted_at
 * @property {string | null} started_at
 * @property {string | null} finished_at
 * @property {Failure | null} error
 * @property {Hold | null} hold
 *
 * @typedef {JobRecord & Partial<Load>} Job
 */

/**
 * @typedef {object} Plan
 * @property {string} key
 * @property {string | null} schedule
 * @property {string} timezone
 * @property {boolean} micro
 * @property {number} retries
 * @property {boolean} paused
 * @property {string | null} next_run
 * @property {{at: string, reason: string} | null} skipped
 * @property {number | null} last_job
 * @property {PlanStep[]} steps
 *
 * @typedef {object} PlanStep
 * @property {string} dataset
 * @property {string} type
 * @property {boolean} reset
 * @property {boolean} force
 * @property {boolean} optional
 * @property {string[] | null} [sources]
 * @property {unknown[] | null} [identifiers]
 */

/**
 * @typedef {object} LastRuns
 * @property {string | null} last_run
 * @property {Record<string, string | null>} identifiers
 * @property {{position: number, purge_through: number}} [journal]
 * @property {Record<string, string | null>} [plans]
 * @property {Record<string, LastRuns>} [sources]
 */

export {};
