-- Edits core.tdl through Neovim's own client. Any failure makes Neovim exit with an error.

local function session()
  vim.cmd('edit core.tdl')
  local buffer = vim.api.nvim_get_current_buf()
  local client = vim.lsp.start_client({ cmd = { vim.env.TDLC, 'lsp' }, root_dir = vim.fn.getcwd() })
  assert(vim.lsp.buf_attach_client(buffer, client))

  local function await(what, holds)
    assert(vim.wait(120000, holds, 20), 'no ' .. what .. ': ' .. vim.inspect(vim.diagnostic.get(buffer)))
  end
  local function ask(method, line, character)
    local params = { textDocument = { uri = vim.uri_from_bufnr(buffer) }, position = { line = line, character = character } }
    return vim.lsp.buf_request_sync(buffer, 'textDocument/' .. method, params, 120000)[client].result
  end

  await('diagnostic', function() return #vim.diagnostic.get(buffer) == 1 end)
  local found = vim.diagnostic.get(buffer)[1]
  assert(found.lnum == 2 and found.message:find('did you mean `Alu`'), vim.inspect(found))

  vim.api.nvim_buf_set_lines(buffer, 2, 3, true, { 'def Mul:Alu<mul, 0xc>;' })
  await('recovery', function() return #vim.diagnostic.get(buffer) == 0 end)

  local hover = ask('hover', 2, 5).contents.value
  assert(hover:find('form "mul {d}, {a}, {b}" = 0b00001100', 1, true), hover)
  local labels = vim.tbl_map(function(item) return item.label end, ask('completion', 2, 10))
  assert(vim.tbl_contains(labels, 'Alu'), vim.inspect(labels))
  vim.lsp.util.apply_text_edits(ask('formatting', 0, 0), buffer, 'utf-16')
  assert(vim.fn.getline(3) == 'def Mul : Alu<mul, 0xc>;', vim.fn.getline(3))

  vim.lsp.util.jump_to_location(ask('definition', 2, 11), 'utf-16')
  assert(vim.fn.expand('%:t') == 'toy.tdl' and vim.fn.getline('.'):find('^class Alu'), vim.fn.getline('.'))
end

local passed, message = pcall(session)
io.stdout:write(passed and 'passed' or tostring(message))
vim.cmd(passed and 'qall!' or 'cquit!')
