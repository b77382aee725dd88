-- Applies the first quick-fix on the first finding of the current buffer, as a user would pick it
-- from the menu, and saves every buffer that it changed.
local function wait_for(what, condition)
  assert(vim.wait(120000, condition, 20), "gave up waiting for " .. what)
end

local function check()
  wait_for("a diagnostic", function()
    return #vim.diagnostic.get(0) > 0
  end)
  local found = vim.diagnostic.get(0)[1]
  print(("line %d: %s\n"):format(found.lnum + 1, found.message))
  vim.api.nvim_win_set_cursor(0, { found.lnum + 1, found.col })
  vim.ui.select = function(items, options, choose)
    print(("choosing: %s\n"):format(options.format_item(items[1])))
    choose(items[1], 1)
  end
  vim.lsp.buf.code_action()
  wait_for("the diagnostics to go", function()
    return #vim.diagnostic.get() == 0
  end)
  vim.cmd("silent wall")
end

local passed, cause = pcall(check)
if not passed then
  print(cause .. "\n")
end
vim.cmd(passed and "qall!" or "cquit")
