// A small shop: orders with lines and refunds, their customers, and a dataset that is related to nothing.

export const ORDERS = `id,customer,status,day,note
1,1,Open,2024-01-10,rush
2,1,Paid,2024-02-15,
3,2,Paid,2025-01-20,gift
4,3,Open,2025-02-05,
5,3,Open,2025-02-25,rush
`;

export const SHOP = {
  "config/datasets/customers.toml": 'title = "Customers"\nkey = "id"\nsource.file = "customers.csv"\n',
  "customers.csv": "id,name,country,city\n1,Acme,France,Lyon\n2,=Birch,France,Paris\n3,Müller,Germany,Bonn\n",
  "config/datasets/orders.toml": `title = "Orders"
key = "id"
fiscal_year_start = 2
source.file = "orders.csv"
relations = [{ dataset = "customers", on = { customer = "id" } }]
computed.value = "sum(lines.amount)"
measures.total = { expr = "sum(value)", label = "Total", format = "money", currency = "EUR" }
measures.unpaid = { expr = "sum(value) FILTER (WHERE status = 'Open')", label = "Unpaid" }
`,
  "orders.csv": ORDERS,
  "config/datasets/lines.toml":
    'title = "Lines"\nkey = "id"\nsource.file = "lines.csv"\nrelations = [{ dataset = "orders", on = { order = "id" } }]\n',
  "lines.csv":
    "id,order,item,size,amount\n1,1,Bolt,S,10\n2,1,Nut,L,20\n3,2,Bolt,L,40\n4,3,Nut,S,80\n5,4,Bolt,S,160\n6,5,Hinge,L,320\n",
  "config/datasets/staff.toml": 'title = "Staff"\nkey = "id"\nsource.file = "staff.csv"\n',
  "staff.csv": "id,team\n1,A\n2,B\n",
  "config/dashboards/shop.toml": `# Ours.
title = "Shop"
dataset = "orders"
refinements = ["day", "note"]
tiles = [
  { type = "figure", metric = "total", compare = { time = "day", period = "1y" }, warn_above = 600 },
  { type = "figure", metric = "unpaid", ignore = ["day"] },
  { type = "figure", title = "Lines", dataset = "lines" },
  { type = "figure", title = "Customers", dataset = "customers" },
  { type = "figure", title = "Staff", dataset = "staff" },
  { type = "facet", attribute = "status", tab = "Main" },
  { type = "facet", attribute = "size", dataset = "lines", tab = "Main" },
  { type = "chart", title = "Items", dataset = "lines", by = "item", metric = "sum(amount)", limit = 2, others = true, tab = "Main" },
  { type = "chart", title = "Places", drill = ["customers.country", "customers.city"], metric = "total", tab = "Main" },
  { type = "chart", title = "Time", chart = "bar", by = "year(day)", drill = ["month(day)"], series = "status", stack = true, tab = "Main" },
  { type = "pivot", title = "Pivot", rows = ["customers.country", "customers.name"], columns = ["status"], metrics = ["distinct(customer)"], tab = "Main" },
  { type = "table", title = "List", select = ["status", "value"], link = "https://erp.example/o/{id}?c={customers.name}", tab = "More" },
  { type = "chart", title = "Fiscal", dataset = "lines", by = "fiscal_year(orders.day)", metrics = ["count", "sum(amount)"], tab = "More" },
]
`,
};
